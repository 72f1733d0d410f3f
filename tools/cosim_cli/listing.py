"""`cosim list`."""

from cosim_cli.options import AsJson
from cosim_cli.terminal import print_json, print_table


def list_names(as_json: AsJson = False) -> None:
    """Show the workloads, platforms and managers that have names."""
    from cosim_replay.names import available

    names = available()
    if as_json:
        print_json(names)
        return
    rows = []
    for kind, entries in names.items():
        rows += [
            (kind.capitalize(), ""),
            *((f"  {n}", text) for n, text in entries.items()),
            ("", ""),
        ]
    print_table(rows[:-1], "<<")
