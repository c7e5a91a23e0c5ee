#!/usr/bin/env python3
"""Times PyTorch and CuPy on the GPU cases of strata-bench, and draws all of them as a chart.

python_peers.py measure RESULTS.json          adds them to a file from `strata-bench --json`
python_peers.py chart RESULTS.json CHART.svg  needs Matplotlib, and no GPU

With --cases and --output, several processes can each measure a few cases, which fills PyTorch's compile cache.
RESULTS.json need not exist for that. A peer that fails is reported and left out, and the exit status is then 1.
"""

import argparse
import itertools
import json
import statistics
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

N, M, C = 2**28, 16384, 640
CASES = "triad add_u8 shifted interior3d bcast_row add_transposed permute210 hwc_to_chw gather".split()
SUMS = {"sum_all": None, "sum_axis0": 0, "sum_axis1": 1, "sum_short_inner": 1, "sum_long_outer": 0}  # and their axes
STENCILS = "stencil7_periodic stencil27 wave25 life_u8 shallow_water stencil7_sum".split()
CASES += ["stencil7", *SUMS, "dot", *STENCILS, "bcast_channels", "permute_narrow", "bincount_random", "math"]
# One step of each, since PyTorch takes one step in a pass. The chart leaves them out.
STEPS = "evolve_heat2d evolve_heat2d_wrap evolve_heat3d evolve_yee evolve_flood".split()
CASES += STEPS
WATER, BINS = 5792, 250  # the side of shallow_water's grid, and the labels of bincount_random
EDGES = [at for at in itertools.product((-1, 0, 1), repeat=3) if at.count(0) == 1]
CORNERS = list(itertools.product((-1, 1), repeat=3))
AROUND = [at for at in itertools.product((-1, 0, 1), repeat=2) if any(at)]
SIDES = [at for at in AROUND if 0 in at]
Tensors = tuple[Any, ...]
Contenders = tuple[Any, dict[str, Callable[[], Any]]]  # the right answer, and each peer's fastest way to it


def operands(case: str) -> Tensors:
    """The output and then the inputs, as PyTorch tensors."""
    import torch

    def rand(*shape: int) -> Any:
        return torch.rand(shape, device="cuda")

    def integers(count: int, dtype: Any, *shape: int) -> Any:
        return torch.randint(count, shape, dtype=dtype, device="cuda")

    def wave_field() -> Any:
        return rand(C, C, C)[4:-4, 4:-4, 4:-4]

    if case == "permute_narrow":
        source = integers(30000, torch.int16, 145, 161, 153, 157).permute(0, 3, 2, 1)
        return integers(30000, torch.int16, *source.shape), source
    if case == "shallow_water":
        h, hu, hv = (rand(WATER, WATER).double() for _ in range(3))
        return rand(3, WATER - 2, WATER - 2).double(), h + 1, hu, hv
    if case in ("evolve_yee", "evolve_flood"):
        return rand(3, M, M), rand(M, M) + 1, rand(M, M), rand(M, M), rand(M, M) / 2
    if case in STEPS:
        shape = (C, C, C) if case == "evolve_heat3d" else (M, M)
        return rand(*shape), rand(*shape)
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
        "stencil7_periodic": lambda: (rand(C, C, C), rand(C, C, C)),
        "stencil27": lambda: (rand(C - 2, C - 2, C - 2), rand(C, C, C)),
        "wave25": lambda: (rand(C - 8, C - 8, C - 8), rand(C, C, C), wave_field(), wave_field()),
        "life_u8": lambda: (integers(2, torch.uint8, 2 * M - 2, 2 * M - 2), integers(2, torch.uint8, 2 * M, 2 * M)),
        "stencil7_sum": lambda: (rand(), rand(C, C, C)),
        "bcast_channels": lambda: tuple(integers(256, torch.uint8, *shape) for shape in [(M, M, 3), (M, M, 3), (3,)]),
        "bincount_random": lambda: (rand(BINS).double(), integers(BINS, torch.int32, M * M), rand(M * M)),
        "math": lambda: (rand(M, M), rand(M, M), rand(M, M)),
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


def moved(u: Any, radius: int, *offsets: int) -> Any:
    """The cells that lie at these offsets from the interior of a square or a cube."""
    end = u.shape[0] - radius
    return u[tuple([slice(radius + offset, end + offset) for offset in offsets])]


def ring(u: Any, radius: int, r: int) -> Any:
    """The sum of the six cells that are r steps from each interior cell along an axis."""
    planes = moved(u, radius, -r, 0, 0) + moved(u, radius, r, 0, 0)
    rows = moved(u, radius, 0, -r, 0) + moved(u, radius, 0, r, 0)
    return planes + rows + moved(u, radius, 0, 0, -r) + moved(u, radius, 0, 0, r)


def total(u: Any, offsets: list[tuple[int, ...]]) -> Any:
    """The sum of these nearest neighbours of each interior cell."""
    result = moved(u, 1, *offsets[0])
    for offset in offsets[1:]:
        result = result + moved(u, 1, *offset)
    return result


def stencil7_periodic(u: Any) -> Any:
    return 0.4 * u + 0.1 * (u.roll(1, 0) + u.roll(-1, 0) + u.roll(1, 1) + u.roll(-1, 1) + u.roll(1, 2) + u.roll(-1, 2))


def stencil27(u: Any) -> Any:
    return 0.2 * moved(u, 1, 0, 0, 0) + 0.06 * ring(u, 1, 1) + 0.03 * total(u, EDGES) + 0.01 * total(u, CORNERS)


def wave25(u: Any, last: Any, speed: Any) -> Any:
    centre = moved(u, 4, 0, 0, 0)
    near = -205 / 24 * centre + 8 / 5 * ring(u, 4, 1) - 1 / 5 * ring(u, 4, 2)
    return 2 * centre - last + speed * (near + 8 / 315 * ring(u, 4, 3) - 1 / 560 * ring(u, 4, 4))


def life_u8(alive: Any) -> Any:
    around = total(alive, AROUND)
    return ((around == 3) | ((around == 2) & (moved(alive, 1, 0, 0) == 1))).to(alive.dtype)


def flux(h: Any, along: Any, across: Any, j: int, k: int) -> Tensors:
    """The fluxes of the depth and of the two discharges, in the neighbour at (j, k)."""
    depth, discharge = moved(h, 1, j, k), moved(along, 1, j, k)
    velocity = discharge / depth
    return discharge, discharge * velocity + 0.5 * 9.81 * depth * depth, moved(across, 1, j, k) * velocity


def shallow_water(h: Any, hu: Any, hv: Any) -> Tensors:
    east, west = flux(h, hu, hv, 0, 1), flux(h, hu, hv, 0, -1)
    north, south = flux(h, hv, hu, 1, 0), flux(h, hv, hu, -1, 0)
    return (
        0.25 * total(h, SIDES) - 0.05 * (east[0] - west[0] + north[0] - south[0]),
        0.25 * total(hu, SIDES) - 0.05 * (east[1] - west[1] + north[2] - south[2]),
        0.25 * total(hv, SIDES) - 0.05 * (east[2] - west[2] + north[1] - south[1]),
    )


def stencil7_sum(u: Any) -> Any:
    smoothed = 0.4 * moved(u, 1, 0, 0, 0) + 0.1 * ring(u, 1, 1)
    return (smoothed * smoothed).sum()


def evolve_heat2d(u: Any) -> Any:
    return 0.2 * (moved(u, 1, 0, 0) + total(u, SIDES))


def evolve_heat2d_wrap(u: Any) -> Any:
    return 0.2 * (u + u.roll(1, 0) + u.roll(-1, 0) + u.roll(1, 1) + u.roll(-1, 1))


def evolve_heat3d(u: Any) -> Any:
    return 0.4 * moved(u, 1, 0, 0, 0) + 0.1 * ring(u, 1, 1)


def evolve_yee(e: Any, hx: Any, hy: Any, speed: Any) -> Tensors:
    hx = hx - 0.5 * (e.roll(-1, 0) - e)
    hy = hy + 0.5 * (e.roll(-1, 1) - e)
    return e + speed * (hy - hy.roll(1, 1) - hx + hx.roll(1, 0)), hx, hy


def evolve_flood(h: Any, qx: Any, qy: Any, bed: Any) -> Tensors:
    def flow(last: Any, axis: int) -> Any:
        level, next_level = h + bed, (h + bed).roll(-1, axis)
        depth = level.maximum(next_level) - bed.maximum(bed.roll(-1, axis))
        pushed = last - 0.0981 * depth * (next_level - level)
        return (pushed / (1 + 0.002 * last.abs() / depth ** (7 / 3))).where(depth >= 1e-3, 0)

    qx, qy = flow(qx, 1), flow(qy, 0)
    return h + 0.01 * (qx.roll(1, 1) - qx + qy.roll(1, 0) - qy), qx, qy


def real_stencil_contenders(case: str, _out: Any, *inputs: Any) -> Contenders:
    import torch

    formulas: list[Callable[..., Any]] = [stencil7_periodic, stencil27, wave25, life_u8, shallow_water, stencil7_sum]
    formulas += [evolve_heat2d, evolve_heat2d_wrap, evolve_heat3d, evolve_yee, evolve_flood]
    formula = {f.__name__: f for f in formulas}[case]
    compiled = torch.compile(formula, dynamic=False)
    return formula(*inputs), {"PyTorch": lambda: formula(*inputs), "torch.compile": lambda: compiled(*inputs)}


def bincount_contenders(_case: str, _out: Any, labels: Any, weights: Any) -> Contenders:
    import cupy
    import torch

    def scattered(at: Any, amounts: Any) -> Any:  # torch.compile cannot trace bincount, whose size depends on the data
        return torch.zeros(BINS, dtype=torch.float64, device="cuda").index_add(0, at.long(), amounts.double())

    arrays = cupy.from_dlpack(labels), cupy.from_dlpack(weights)
    compiled = torch.compile(scattered, dynamic=False)
    return torch.bincount(labels, weights.double(), minlength=BINS), {
        "PyTorch": lambda: torch.bincount(labels, weights, minlength=BINS),
        "torch.compile": lambda: compiled(labels, weights),
        "CuPy": lambda: cupy.bincount(arrays[0], weights=arrays[1], minlength=BINS),
    }


def math_contenders(_case: str, out: Any, *inputs: Any) -> Contenders:
    import cupy
    import torch

    def formula(t: Any, p: Any) -> Any:
        return (t / (t + 2.4)).exp() * p.sqrt()

    kernel = cupy.ElementwiseKernel("T t, T p", "T o", "o = expf(t / (t + 2.4f)) * sqrtf(p)")
    arrays = [cupy.from_dlpack(t) for t in (*inputs, out)]
    compiled = torch.compile(formula, dynamic=False)
    return formula(*inputs), {
        "PyTorch": lambda: formula(*inputs),
        "torch.compile": lambda: compiled(*inputs),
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


def contenders_for(case: str) -> Callable[..., Contenders]:
    if case in (*SUMS, "dot"):
        return sum_contenders
    if case in STENCILS + STEPS:
        return real_stencil_contenders
    special: dict[str, Callable[..., Contenders]] = {
        "stencil7": stencil_contenders,
        "bincount_random": bincount_contenders,
        "math": math_contenders,
    }
    return special.get(case, elementwise_contenders)


def is_right(result: Any, wanted: Any, tolerance: float) -> bool:
    import torch

    if isinstance(wanted, tuple):
        return all(is_right(one, right, tolerance) for one, right in zip(result, wanted, strict=True))
    tensor = result if isinstance(result, torch.Tensor) else torch.from_dlpack(result)
    if not wanted.is_floating_point():
        return bool(torch.equal(tensor, wanted))
    return bool(torch.allclose(tensor.to(wanted.dtype), wanted, rtol=tolerance, atol=1e-5))


def measure_case(case: str, speeds: dict[str, float], failures: list[str]) -> None:
    """Adds the GB/s of each peer to `speeds`, or its name to `failures`."""
    import torch

    torch.compiler.reset()
    torch.cuda.empty_cache()
    tensors = operands(case)
    useful = sum(t.numel() * t.element_size() for t in tensors)
    tolerance = 1e-2 if case in (*SUMS, "dot", "stencil7_sum", "bincount_random") else 1e-5
    wanted, peers = contenders_for(case)(case, *tensors)
    for name, run in peers.items():
        speeds.pop(name, None)
        try:
            tensors[0].fill_(99)
            if not is_right(run(), wanted, tolerance):
                raise ValueError(f"{case}: {name} gave a wrong result")
            speeds[name] = round(useful / median_seconds(run) / 1e9, 1)
        except Exception:
            traceback.print_exc()
            failures.append(f"{case} ({name})")


def compare_with_peers(report: Any) -> None:
    """Brings up to date the rows that depend on the Python peers."""
    by_case = {row["case"]: row for row in report["results"] if row["backend"] == "gpu"}
    for formula, same_work in {"jit_triad": "triad", "jit_transposed": "add_transposed"}.items():
        if formula in by_case and same_work in by_case and "CuPy" in by_case[same_work]["peers"]:
            by_case[formula]["peers"]["CuPy"] = by_case[same_work]["peers"]["CuPy"]
    if "gbps" in (row := by_case.get("bincount_random", {})):
        speed, row["baseline"] = max((gbps, name) for name, gbps in row["peers"].items() if name != "copy")
        row["ratio"] = row["gbps"] / speed


def measure(path: Path, cases: list[str], output: Path | None) -> None:
    if unknown := [case for case in cases if case not in CASES]:
        raise SystemExit(f"There is no case {', '.join(unknown)}. The cases are {', '.join(CASES)}.")
    stands_alone = bool(cases) and output is not None  # the cases need not have been timed by strata-bench
    report: Any = {"machine": {}, "results": []} if stands_alone and not path.exists() else json.loads(path.read_text())
    rows = {row["case"]: row for row in report["results"] if row["backend"] == "gpu"}
    for case in [case for case in dict.fromkeys(cases) if case not in rows]:
        if not stands_alone:
            raise SystemExit(f"{path} has no GPU result for {case}. Give --output to measure its peers alone.")
        rows[case] = {"case": case, "backend": "gpu", "peers": {}}
        report["results"].append(rows[case])
    cases = cases or [row["case"] for row in gpu_rows(report)]

    import cupy
    import torch

    report["machine"] |= {"pytorch": torch.__version__, "cupy": cupy.__version__}
    failures: list[str] = []
    for case in cases:
        try:
            measure_case(case, rows[case]["peers"], failures)
        except Exception:
            traceback.print_exc()
            failures.append(case)
        print(case, "Strata", rows[case].get("gbps", "-"), rows[case]["peers"], flush=True)
        # The file is written after each case, so a run that is cut short keeps what it has measured.
        compare_with_peers(report)
        (output or path).write_text(json.dumps(report, indent=1) + "\n")
    if failures:
        raise SystemExit(f"These failed: {', '.join(failures)}")


def chart(path: Path, picture: Path) -> None:
    from matplotlib import pyplot

    report = json.loads(path.read_text())
    rows = [row for row in gpu_rows(report) if row["case"] not in STEPS]
    colours = {"Strata": "#c2410c", "torch.compile": "#1e3a5f", "PyTorch": "#4b7bab", "CuPy": "#a3c1de"}
    colours["Thrust"] = "#9ca3af"
    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "strata"}
    figure, axes = pyplot.subplots(figsize=(15, 4.2), layout="constrained")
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
    parser.add_argument("--cases", default="", metavar="A,B", help="measure only these cases, in this order")
    parser.add_argument("--output", type=Path, metavar="FILE", help="write to FILE, and leave the results unchanged")
    given = parser.parse_args()
    if given.action == "measure":
        measure(given.results, [case for case in given.cases.split(",") if case], given.output)
    else:
        chart(given.results, given.picture)
