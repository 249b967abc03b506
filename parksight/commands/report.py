"""`parksight report`"""

from datetime import datetime
from pathlib import Path

import click

from parksight.commands import options

_DAY = click.DateTime(["%Y-%m-%d"])


@click.command()
@click.argument("history")
@options.out_folder
@click.option("--from", "first", type=_DAY, metavar="DAY", help="First day, such as 2027-01-04.")
@click.option("--to", "last", type=_DAY, metavar="DAY", help="Last day, which is included.")
@click.option("--zone", help="Only this zone.")
@click.option("--kind", help="Only spaces of this kind.")
@click.option("--space", help="Only this space: a bay, or CAMERA/ID.")
@click.option("--timezone", help="Without it: that of the site which wrote the history.")
def report(
    history: str,
    out: Path,
    first: datetime | None,
    last: datetime | None,
    zone: str | None,
    kind: str | None,
    space: str | None,
    timezone: str | None,
) -> None:
    """Write report.html, stays.csv and occupancy.csv from a history.

    HISTORY is an SQLite file or a postgresql:// address.

    \b
    parksight report site/history.sqlite --out report --from 2027-01-04 --to 2027-01-10
    """
    from parksight.live.times import time_zone
    from parksight.outputs.history.database import Database
    from parksight.outputs.history.figures import Figures
    from parksight.outputs.history.reading import Scope
    from parksight.web.history_view import write_report

    scope, clocks = Scope.chosen(zone, kind, space), time_zone(timezone) if timezone else None
    days = [day.date() if day else None for day in (first, last)]
    with Database(history) as database:
        database.check()
        figures = Figures(database, scope, days[0], days[1], clocks)
        write_report(figures, out)
    period = figures.period
    click.echo(f"Wrote {out / 'report.html'} and its two tables, {period.first} to {period.last}.")
