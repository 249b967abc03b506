"""Publish a site over MQTT, with Home Assistant discovery."""

from parksight.outputs.mqtt.output import Mqtt

__all__ = ["Mqtt"]
