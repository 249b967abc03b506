"""`parksight serve`"""

from pathlib import Path
from typing import Any

import click

from parksight.commands import options, site_options
from parksight.commands.options import NEW_FOLDER


@click.command()
@click.argument("site", type=NEW_FOLDER)
@click.option(
    "--host", default="127.0.0.1", help="Address to listen on. Beyond loopback, a token is needed."
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, help="Port; 0 picks a free one."
)
@click.option(
    "--token", envvar="PARKSIGHT_TOKEN", show_envvar=True, help="Secret that visitors must give."
)
@click.option(
    "--allow-host", "hosts", multiple=True, help="Another name of this machine; repeatable."
)
@click.option(
    "--camera", metavar="SOURCE", help="The address of a site's only camera; it is saved."
)
@site_options.site
@site_options.cameras
@options.framing
def serve(
    site: Path,
    host: str,
    port: int,
    token: str | None,
    hosts: tuple[str, ...],
    camera: str | None,
    **given: Any,
) -> None:
    """Watch a site, and set it up in the browser.

    SITE is a folder with site.toml, or one camera's workspace. It is made if it is missing.

    \b
    parksight serve north
    """
    from parksight.web.server import create_app, listening, open_site, run_server

    for_site, for_cameras = site_options.split(given)
    with listening(host, port, token, hosts) as (listener, address):
        app = create_app(open_site(site, camera, for_cameras, for_site), token, [*hosts, host])
        click.echo(f"Open {address}")
        run_server(app, listener)
