import uuid
from datetime import timedelta

from azure.servicebus import ServiceBusMessage
from azure.servicebus.amqp import AmqpAnnotatedMessage

from checks import equal

FIELDS = {
    "message_id": "id",
    "correlation_id": "correlation",
    "subject": "subject",
    "content_type": "image/png",
    "to": "to",
    "reply_to": "reply",
    "session_id": "key",
    "reply_to_session_id": "reply session",
    "partition_key": "key",
    "time_to_live": timedelta(hours=1),
}

VALUES = {"text": "blåbær ☃", "flag": True, "int": -3, "bytes": b"\x01", "double": 0.1, "uuid": uuid.uuid4()}


def typed(properties):
    return {name: (type(value), value) for name, value in properties.items()}


async def properties(bus):
    queue = await bus.queue()
    await queue.send(ServiceBusMessage(b"\x00\xff", application_properties=VALUES, **FIELDS))
    # The SDK hands back all text as bytes.
    wanted = {name.encode(): value.encode() if isinstance(value, str) else value for name, value in VALUES.items()}
    for received in await queue.peek() + await queue.consume(1):
        equal(b"".join(received.body), b"\x00\xff")
        equal({name: getattr(received, name) for name in FIELDS}, FIELDS)
        equal(typed(received.application_properties), typed(wanted))


async def amqp_bodies(bus):
    queue = await bus.queue()
    await queue.send(
        AmqpAnnotatedMessage(value_body={"answer": 42}, annotations={"x-mine": "kept"}, footer={"sum": 7}),
        AmqpAnnotatedMessage(sequence_body=[1, True]),
        AmqpAnnotatedMessage(data_body=[b"a", b"b"]),
    )
    value, sequence, data = [message.raw_amqp_message for message in await queue.consume(3)]
    equal((value.body, value.annotations[b"x-mine"], value.footer), ({b"answer": 42}, b"kept", {b"sum": 7}))
    equal(list(sequence.body), [[1, True]])
    equal(list(data.body), [b"a", b"b"])


async def large_message(bus):
    queue = await bus.queue(max_message_size_in_kilobytes=10240)
    body = b"0123456789" * 500_000
    await queue.send(ServiceBusMessage(body))
    [received] = await queue.consume(1)
    equal(b"".join(received.body), body)
