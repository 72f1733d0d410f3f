"""`cosim train`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from cosim_cli.options import AsJson, Overwrite
from cosim_cli.terminal import print_json

if TYPE_CHECKING:
    from cosim_replay.training.curve import Score
    from cosim_replay.training.settings import Settings

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Train a learning manager.")


@app.command("3qutm")
def train_3qutm(
    workloads: Annotated[
        list[str] | None,
        Argument(
            metavar="[WORKLOAD]...",
            help="Each episode draws one. [default: the training kernels and synthetic programs]",
        ),
    ] = None,
    out: Annotated[Path, Option(help="A new folder for the policy and its curve.")] = Path("3qutm"),
    form: Annotated[str | None, Option(help="extended or paper. [default: extended]")] = None,
    platform: Annotated[str | None, Option(help="As for `run`.")] = None,
    lpm: Annotated[str | None, Option(help="Low-power costs: comet or 3qutm.")] = None,
    epoch_ms: Annotated[float | None, Option(help="Time between decisions. [default: 1]")] = None,
    seed: Annotated[int | None, Option(help="[default: 0]")] = None,
    rounds: Annotated[int | None, Option(help="The length of the training.")] = None,
    fine_tune: Annotated[
        str | None, Option(help="Begin from a policy's file or folder, or 3d-4core as shipped.")
    ] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", help="KEY=VALUE,... for any setting in docs/3qutm.md.")
    ] = None,
    device: Annotated[str, Option(help="A PyTorch device, such as cpu or cuda.")] = "cpu",
    resume: Annotated[bool, Option("--resume", help="Go on from the checkpoint in --out.")] = False,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Train a 3QUTM policy. It needs the extra `learn`."""
    from cosim_replay.training import train
    from cosim_replay.training.settings import parse_changes

    given: dict[str, Any] = {
        "workloads": workloads or None,
        "form": form,
        "platform": platform,
        "lpm": lpm,
        "epoch_ms": epoch_ms,
        "seed": seed,
        "rounds": rounds,
        "fine_tune": fine_tune,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    changes |= parse_changes(assignments or [])
    trained = train.train_3qutm(
        out, overwrite=overwrite, resume=resume, device=device, progress=_report, **changes
    )
    if as_json:
        print_json(
            {"settings": asdict(trained.settings), "curve": list(map(asdict, trained.curve))}
        )
    else:
        settings = trained.settings
        chip = f"--platform {settings.platform or trained.policy.domain.platform}"
        chip += f" --lpm {settings.lpm}" if settings.lpm else ""
        print(f"Wrote the policy and its learning curve to {out}. Try it with")
        print(f"  cosim run {chip} --manager 3qutm:model={out}")


def _report(score: "Score", settings: "Settings") -> None:
    print(
        f"round {score.round:3} of {settings.rounds}: reward {score.reward:7.3f},"
        f" {score.share_over_limit:6.1%} of epochs over the limit, {score.cpu_s:4.0f} s",
        file=sys.stderr,
    )
