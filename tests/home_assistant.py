"""Runs Home Assistant's core with only MQTT, and keeps its entities' states in a JSON file.

It is run by Home Assistant's own Python: python home_assistant.py BROKER_PORT STATES_FILE
"""

import asyncio
import json
import logging
import sys
from pathlib import Path

from homeassistant import bootstrap, config_entries, core, loader


async def start(port, folder):
    (folder / "configuration.yaml").touch()
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.config.components.update({"http", "file_upload", "websocket_api"})  # so nothing listens
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="broker",
        data={"broker": "127.0.0.1", "port": port},
        options={},
        source="user",
        version=1,
        minor_version=2,
        unique_id=None,
        discovery_keys={},
        subentries_data=None,
    )
    await hass.config_entries.async_add(entry)
    assert entry.state is config_entries.ConfigEntryState.LOADED, entry.reason
    await hass.async_start()
    return hass


async def main(port, states_file):
    hass, scratch = await start(port, states_file.parent), states_file.with_suffix(".part")
    while True:
        states = {s.name: {"state": s.state, **s.attributes} for s in hass.states.async_all()}
        scratch.write_text(json.dumps(states, default=str))
        scratch.replace(states_file)
        await asyncio.sleep(0.1)


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    asyncio.run(main(int(sys.argv[1]), Path(sys.argv[2])))
