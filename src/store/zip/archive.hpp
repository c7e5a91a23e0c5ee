// Reads the members of a zip archive, through libzip.
#pragma once

#include <map>
#include <mutex>

#include "../store.hpp"

struct zip;

namespace strata::inline STRATA_ABI::detail {

/// An archive as it was when this object was made. It keeps no file descriptor, and several threads
/// may read its members at once. Members throw io_error.
class zip_archive : public file_name,
                    public std::enable_shared_from_this<zip_archive>,
                    non_copyable {
 public:
  struct entry {
    std::uint64_t index;
    index_t size;
    bool is_compressed;
  };

  /// Refuses an archive with a member that claims more bytes than its data can hold.
  explicit zip_archive(const file_name& name);
  ~zip_archive();

  /// The files by name. Where a name was written twice, the later file counts, as in Python.
  const std::map<std::string, entry>& members() const { return members_; }

  /// Null if there is no such member. A compressed member is read quickly only from front to back.
  /// The checksum is verified if the reads are in order and reach the end.
  std::unique_ptr<byte_source> open(const std::string& member);

 private:
  class member_reader;
  struct source;

  void list_members();
  [[noreturn]] void refuse_with(const std::string& cause) const;

  std::unique_ptr<source> source_;
  std::mutex lock_;  // libzip lets one thread at a time use an archive
  zip* handle_ = nullptr;
  std::map<std::string, entry> members_;
};

}  // namespace strata::inline STRATA_ABI::detail
