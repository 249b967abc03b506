"""XML from other people, read without entities or the network."""

from pathlib import Path
from typing import Any

from lxml import etree

from parksight_core.errors import ParksightError
from parksight_core.files import read_bytes
from parksight_core.limits import MAX_LOT_BYTES


def read_xml(path: Path) -> Any:
    """The root element."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    try:
        root = etree.fromstring(read_bytes(path, MAX_LOT_BYTES), parser)
    except etree.XMLSyntaxError as error:
        raise ParksightError(f"{path}: not valid XML: {error.msg}") from error
    if root.getroottree().docinfo.internalDTD is not None:
        raise ParksightError(f"{path}: XML with a DOCTYPE or entities is not accepted")
    return root
