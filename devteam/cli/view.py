from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from devteam.cli.output import say, tell


def view(
    path: Annotated[Path, Argument(help="A run, an experiment, or a folder that holds some.")] = Path(),
    export: Annotated[Path | None, Option(metavar="FILE", help="Write one self-contained HTML file instead.")] = None,
    port: Annotated[int | None, Option(metavar="N", min=0, max=65535, help="By default 8765, or a free one.")] = None,
) -> None:
    """Show runs, experiments, worlds and memory in a browser."""
    from devteam.memory.stream import store_path
    from devteam.web import server
    from devteam.web.export import export as write_export
    from devteam.web.library import Library

    library = Library(path.expanduser())
    if export:
        for omission in write_export(library, export):
            tell(omission, "yellow")
        say(f"Wrote {export}.")
        return
    app = server.application(library, store_path())
    with server.listen(port) as socket:
        say("Open http://{}:{}/ in a browser. Stop with Ctrl-C.".format(*socket.getsockname()))
        server.server_for(app).run([socket])
