"""`devices`, `bench` and `build-fpga`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from edgeopt.cli.common import ConfigOption, JsonOption, print_json, print_table, say
from edgeopt.errors import InputError, suggest
from edgeopt.resources import DEFAULT_CONFIG
from edgeopt.service.config.outputs import check_output, check_picture_ending


def devices(as_json: JsonOption = False) -> None:
    """List each OpenCL device, test it, and say how to fix what is wrong."""
    from edgeopt.search.doctor import examine

    report = examine()
    if as_json:
        print_json(report)
    else:
        _print_examination(report)
    if not any(device["ok"] for device in report["devices"]):
        raise typer.Exit(1)


def _print_examination(report: dict[str, Any]) -> None:
    print("{cpu}, {cores} cores, {memory_gib} GiB, {os}".format(**report["system"]))
    print(", ".join(f"{name} {version}" for name, version in report["system"]["versions"].items()))
    for device in report["devices"]:
        verdict = (
            "passed: {job_ms:.2f} ms a job, {kernel_job_ms:.2f} ms in the kernel, {layout} layout"
            if device["ok"]
            else "FAILED: {error}"
        )
        description = (
            "\n{label}\n  {platform_version}\n  {kind}, {compute_units} compute units, "
            "{global_memory_mib} MiB, {local_memory_kib} KiB local, "
            "groups up to {max_work_group_size}\n  self-test "
        )
        print((description + verdict).format(**device))
    print(f'\ndevice = "auto" takes {report["auto"] or "none"}.')
    for fix in report["fixes"]:
        print(f"\nFix: {fix}")


def bench(
    jobs: Annotated[
        list[int] | None, typer.Option(min=1, max=65536, help="Jobs at once. Default: 1 and 64.")
    ] = None,
    device: Annotated[str, typer.Option(help="As [optimizer] device, but every match.")] = "auto",
    machines: Annotated[
        int | None, typer.Option(min=1, max=20000, help="Also time the service's cycle.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the times, as PNG or SVG.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Time the yardstick job beside the peers that are installed."""
    from edgeopt.cli.bench.run import run_bench

    check_output(plot)
    if plot:
        check_picture_ending(plot)
    report = run_bench(jobs or [1, 64], device, say)
    if machines:
        from edgeopt.cli.bench.cycle import time_cycles

        say(f"Timing the service's cycle for {machines} machines")
        report["cycles"] = time_cycles(machines, device)
    if plot:
        from edgeopt.cli.bench.plot import plot_results

        plot_results(report["results"], plot)
    if as_json:
        print_json(report)
        return
    for rows in filter(None, (report["results"], report["less_work"], report.get("cycles"))):
        print_table(list(rows[0]), [list(row.values()) for row in rows])
        print()


def build_fpga(
    recipe: Annotated[str, typer.Option(help="The recipe whose net to build.")],
    target: Annotated[Path, typer.Option("-o", "--output", help="The .aocx file to write.")],
    config: ConfigOption = DEFAULT_CONFIG,
    emulate: Annotated[bool, typer.Option(help="Build for Intel's emulator.")] = False,
    aoc_flags: Annotated[list[str] | None, typer.Argument(help="After --: flags for aoc.")] = None,
) -> None:
    """Compile a recipe's net and the GA for an FPGA."""
    from edgeopt.search.fpga import build_aocx
    from edgeopt.service.config.loader import load_config

    check_output(target, config)
    check_output(target.with_suffix(".cl"), config)
    loaded = load_config(config)
    if recipe not in loaded.recipes:
        raise InputError(f'{config} has no recipe "{recipe}". {suggest(recipe, loaded.recipes)}')
    model = loaded.models[loaded.recipes[recipe].model]
    build_aocx(
        model, loaded.device_choice.options, target, emulate=emulate, aoc_flags=aoc_flags or ()
    )
    print(f"Wrote {target}. Name it in [optimizer] aocx.")
