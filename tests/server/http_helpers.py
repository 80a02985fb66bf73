"""Helpers for the assistant API tests."""


def wrap_program(code):
    return f"<program>\n{code}\n</program>"


def declare_command(name, returns="void", /, *, triggers=(), cost=0, **arguments):
    argument_schemas = [
        {"name": argument_name, "type": argument_type} for argument_name, argument_type in arguments.items()
    ]
    declaration = {"name": name, "description": "A command.", "arguments": argument_schemas}
    return declaration | {"returns": returns, "triggers": triggers, "cost": cost}


class ConversationClient:
    """An HTTP client for one conversation."""

    def __init__(self, service, *commands, **setup):
        self.service = service
        self.id = (
            service.post("/v1/conversations", json={"commands": commands, **setup}).raise_for_status().json()["id"]
        )
        self.path = f"/v1/conversations/{self.id}"

    def post_json(self, route, **request):
        self.last_response = self.service.post(f"{self.path}/{route}", **request)
        return self.last_response.json()

    def send_message(self, text="Go"):
        return self.post_json("messages", json={"text": text})

    def resolve_call(self, call, **outcome):
        return self.post_json(f"calls/{call['id']}", json=outcome)

    def get_conversation(self):
        return self.service.get(self.path).json()

    @property
    def answer(self):
        return self.get_conversation()["exchanges"][-1]["answer"]
