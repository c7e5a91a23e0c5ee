#!/usr/bin/env python3
"""Times PyTorch and CuPy on the GPU cases of strata-bench, and draws all of them as a chart.

python_peers.py measure RESULTS.json          adds them to a file from `strata-bench --json`
python_peers.py chart RESULTS.json CHART.svg  needs Matplotlib, and no GPU
"""

import argparse
import json
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

N, M, C = 2**28, 16384, 640
CASES = "triad add_u8 shifted interior3d bcast_row add_transposed permute210 hwc_to_chw gather".split()
SUMS = {"sum_all": None, "sum_axis0": 0, "sum_axis1": 1, "sum_short_inner": 1, "sum_long_outer": 0}  # and their axes
CASES += ["stencil7", *SUMS, "dot"]
Tensors = tuple[Any, ...]
Contenders = tuple[Any, dict[str, Callable[[], Any]]]  # the right answer, and each peer's fastest way to it


def operands(case: str) -> Tensors:
    """The output and then the inputs, as PyTorch tensors."""
    import torch

    def rand(*shape: int) -> Any:
        return torch.rand(shape, device="cuda")

    if case == "gather":
        i = torch.arange(M, device="cuda")
        x = ((i * 15 + i[:, None]) * 1440 // (16 * M)).short()
        y = (1 + (i[:, None] * 15 + i) * 720 // (16 * M)).short()
        return rand(M, M), x, y, rand(M, M), rand(720, 1440)
    makers: dict[str, Callable[[], Tensors]] = {
        "triad": lambda: (rand(N), rand(N), rand(N)),
        "add_u8": lambda: tuple(torch.randint(256, (4 * N,), dtype=torch.uint8, device="cuda") for _ in range(3)),
        "shifted": lambda: (rand(N)[1:], rand(N)[1:], rand(N)[:-1]),
        "interior3d": lambda: tuple(rand(C, C, C)[1:-1, 1:-1, 1:-1] for _ in range(3)),
        "bcast_row": lambda: (rand(M, M), rand(M, M), rand(M)),
        "add_transposed": lambda: (rand(M, M), rand(M, M), rand(M, M).T),
        "permute210": lambda: (rand(C, C, C), rand(C, C, C).permute(2, 1, 0)),
        "hwc_to_chw": lambda: (rand(3, M // 2, M // 2), rand(M // 2, M // 2, 3).permute(2, 0, 1)),
        "stencil7": lambda: (rand(C, C, C)[1:-1, 1:-1, 1:-1], rand(C, C, C)),
        "sum_all": lambda: (rand(), rand(N)),
        "sum_axis0": lambda: (rand(M), rand(M, M)),
        "sum_axis1": lambda: (rand(M), rand(M, M)),
        "sum_short_inner": lambda: (rand(N // 4), rand(N // 4, 4)),
        "sum_long_outer": lambda: (rand(4), rand(N // 4, 4)),
        "dot": lambda: (rand(), rand(N), rand(N)),
    }
    return makers[case]()


def neighbours(u: Any) -> Tensors:
    """The interior of a cube, and the same moved one step each way."""
    i, down, up = slice(1, -1), slice(None, -2), slice(2, None)
    return u[i, i, i], u[down, i, i], u[up, i, i], u[i, down, i], u[i, up, i], u[i, i, down], u[i, i, up]


def stencil_contenders(_case: str, out: Any, u: Any) -> Contenders:
    import cupy
    import torch

    def formula(v: Any) -> Any:
        c, d, e, f, g, h, i = neighbours(v)
        return 0.4 * c + 0.1 * (d + e + f + g + h + i)

    kernel = cupy.ElementwiseKernel(
        "T c, T d, T e, T f, T g, T h, T k", "T o", "o = 0.4f * c + 0.1f * (d + e + f + g + h + k)"
    )
    arrays = [*neighbours(cupy.from_dlpack(u)), cupy.from_dlpack(out)]
    compiled = torch.compile(formula, dynamic=False)
    return formula(u), {
        "PyTorch": lambda: formula(u),
        "torch.compile": lambda: compiled(u),
        "CuPy": lambda: (kernel(*arrays), out)[1],
    }


def sum_contenders(case: str, _out: Any, *inputs: Any) -> Contenders:
    import cupy
    import torch

    def formula(*v: Any) -> Any:
        return v[0].dot(v[1]) if case == "dot" else v[0].sum(SUMS[case])

    arrays = [cupy.from_dlpack(t) for t in inputs]
    compiled = torch.compile(formula, dynamic=False)
    return formula(*(t.double() for t in inputs)).float(), {
        "PyTorch": lambda: formula(*inputs),
        "torch.compile": lambda: compiled(*inputs),
        "CuPy": lambda: formula(*arrays),
    }


def elementwise_contenders(case: str, out: Any, *inputs: Any) -> Contenders:
    import cupy
    import torch

    scaled = case in ("triad", "shifted", "interior3d")

    def formula(*v: Any) -> Any:
        if case == "gather":
            return torch.where(v[0] > 0, (v[3][v[1].int() - 1, v[0].int() - 1] - v[2]).clamp(min=0), -1.0)
        if len(v) == 1:
            return v[0].contiguous()
        return v[0] + 0.4 * v[1] if scaled else v[0] + v[1]

    def eager() -> Any:
        if len(inputs) == 2:
            return torch.add(*inputs, alpha=0.4 if scaled else 1, out=out)
        return out.copy_(inputs[0]) if len(inputs) == 1 else formula(*inputs)

    if case == "gather":
        body = "o = x > 0 ? max(0.0f, c[(y - 1) * 1440 + x - 1] - h) : -1"
        kernel = cupy.ElementwiseKernel("int16 x, int16 y, T h, raw T c", "T o", body)
    elif len(inputs) == 1:
        kernel = cupy.ElementwiseKernel("T a", "T o", "o = a")
    else:
        kernel = cupy.ElementwiseKernel("T a, T b", "T o", "o = a + 0.4f * b" if scaled else "o = a + b")
    arrays = [cupy.from_dlpack(t) for t in (*inputs, out)]
    compiled = torch.compile(formula, dynamic=False)
    return formula(*inputs), {
        "PyTorch": eager,
        "torch.compile": lambda: compiled(*inputs),
        "CuPy": lambda: (kernel(*arrays), out)[1],
    }


def median_seconds(run: Callable[[], Any]) -> float:
    import torch

    times = []
    for _ in range(21):
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        run()  # keeps the GPU busy while the timed call is queued
        start.record()
        run()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop) / 1000)
        if len(times) >= 3 and sum(times) > 0.25:
            break
    return float(statistics.median(times))


def gpu_rows(report: Any) -> list[Any]:
    rows = [row for row in report["results"] if row["backend"] == "gpu" and row["case"] in CASES]
    if not rows:
        raise SystemExit("The file has no GPU results.")
    return rows


def measure(path: Path) -> None:
    import cupy
    import torch

    report = json.loads(path.read_text())
    report["machine"] |= {"pytorch": torch.__version__, "cupy": cupy.__version__}
    for row in gpu_rows(report):
        tensors = operands(row["case"])
        useful = sum(t.numel() * t.element_size() for t in tensors)
        sums = row["case"] in (*SUMS, "dot")
        others: Callable[..., Contenders] = stencil_contenders if row["case"] == "stencil7" else elementwise_contenders
        torch.compiler.reset()
        wanted, peers = (sum_contenders if sums else others)(row["case"], *tensors)
        for name, run in peers.items():
            tensors[0].fill_(99)
            if not torch.allclose(torch.from_dlpack(run()), wanted, rtol=1e-2 if sums else 1e-5, atol=1e-6):
                raise SystemExit(f"{row['case']}: {name} gave a wrong result")
            row["peers"][name] = round(useful / median_seconds(run) / 1e9, 1)
        print(row["case"], "Strata", row["gbps"], row["peers"], flush=True)
    by_case = {row["case"]: row for row in report["results"] if row["backend"] == "gpu"}
    for formula, same_work in {"jit_triad": "triad", "jit_transposed": "add_transposed"}.items():
        if formula in by_case and same_work in by_case:
            by_case[formula]["peers"]["CuPy"] = by_case[same_work]["peers"]["CuPy"]
    path.write_text(json.dumps(report, indent=1) + "\n")


def chart(path: Path, picture: Path) -> None:
    from matplotlib import pyplot

    report = json.loads(path.read_text())
    rows = gpu_rows(report)
    colours = {"Strata": "#c2410c", "torch.compile": "#1e3a5f", "PyTorch": "#4b7bab", "CuPy": "#a3c1de"}
    colours["Thrust"] = "#9ca3af"
    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "strata"}
    figure, axes = pyplot.subplots(figsize=(12, 4.2), layout="constrained")
    for k, (name, colour) in enumerate(colours.items()):
        heights = [row["gbps"] if name == "Strata" else row["peers"].get(name, 0) for row in rows]
        axes.bar([i + (k - 2) * 0.16 for i in range(len(rows))], heights, 0.16, label=name, color=colour)
    axes.axhline(rows[0]["peers"]["copy"], color="black", linestyle=":", linewidth=1, label="cudaMemcpy")
    axes.set_xticks(range(len(rows)), [row["case"] for row in rows], rotation=25, ha="right")
    axes.set_ylabel(f"GB/s on an {report['machine']['gpu']}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=6, frameon=False)
    figure.savefig(picture, metadata={"Date": None})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["measure", "chart"])
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path, nargs="?", default=Path("chart.svg"))
    given = parser.parse_args()
    if given.action == "measure":
        measure(given.results)
    else:
        chart(given.results, given.picture)
