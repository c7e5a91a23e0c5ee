// Reads tests/data/files/cases.tsv, which lists the test files and what each of them must give.
#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

/// One row of the table. A cell that does not apply holds "-".
struct file_case {
  std::string line;  // the whole row, for messages
  std::string path, format, variable, decode_cf, dtype, shape;
  std::string expected;  // a .npy file of the values, or "error:" and words of the message
};

inline std::vector<file_case> file_cases(const std::filesystem::path& directory) {
  std::ifstream table(directory / "cases.tsv");
  std::vector<file_case> cases;
  file_case row;
  for (std::getline(table, row.line); std::getline(table, row.line);) {
    std::istringstream cells(row.line);
    for (std::string* cell : {&row.path, &row.format, &row.variable, &row.decode_cf, &row.dtype,
                              &row.shape, &row.expected})
      std::getline(cells, *cell, '\t');
    cases.push_back(row);
  }
  return cases;
}
