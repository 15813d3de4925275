"""Make the transport for each receiver that the config names."""

from eso_edge.recorder.config.file import Config
from eso_edge.recorder.sending.transport import Transport


def make_transport(config: Config, destination: str) -> Transport:
    """`destination` is one of `config.send.destinations`. Only its own library is loaded, to save memory."""
    if destination == "mqtt" and config.send.mqtt:
        from eso_edge.recorder.sending.mqtt import MqttTransport

        return MqttTransport(config.send.mqtt, config.recorder)
    if destination == "webhook" and config.send.webhook:
        from eso_edge.recorder.sending.webhook import WebhookTransport

        return WebhookTransport(config.send.webhook)
    raise ValueError(f"the config has no send.{destination}")
