"""`parksight serve`"""

from typing import Any

import click

from parksight.commands.options import NEW_FOLDER


@click.command()
@click.argument("workspace", type=NEW_FOLDER)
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
@click.option("--camera", metavar="SOURCE", help="Camera to take pictures from and to watch.")
def serve(**arguments: Any) -> None:
    """Set up and watch a camera in the browser.

    \b
    parksight serve north
    """
    from parksight.web.server import serve

    serve(announce=click.echo, **arguments)
