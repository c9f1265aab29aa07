import os

from azure.servicebus import ServiceBusClient, ServiceBusMessage

with ServiceBusClient.from_connection_string(os.environ["BUSWAY_CONNECTION_STRING"]) as client:
    with client.get_queue_sender("greetings") as sender:
        sender.send_messages(ServiceBusMessage("Hello"))

    with client.get_queue_receiver("greetings") as receiver:
        [message] = receiver.receive_messages()
        print(f"Received: {message}")
        receiver.complete_message(message)
