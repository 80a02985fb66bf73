"""Generates the journal samples of the current format: python -m tests.journal.samples [SCENARIO...].

Each scenario runs the product against the fakes and dumps its journal to format-N/SCENARIO.sql. Never regenerate a
released format. A dump differs from the journal in two ways: the working directory becomes DIRECTORY_PLACEHOLDER, and
logged prompts, which no resume reads, are truncated.
"""

import json
import os
import socket
import sqlite3
import sys
from contextlib import chdir, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from langchain_core.runnables import RunnableLambda

from babyagi import UI, BabyAGI, BabyAGIError, Convo, Flow, Interface, reads
from babyagi.api.flows import Context
from babyagi.api.runs import create, open_journal
from babyagi.cluster import input_files
from babyagi.journal.schema import MIGRATIONS
from babyagi.settings import Settings
from tests.fakes.alpaca import FakeAlpaca
from tests.fakes.model import FakeError, FakeModel, make_tool_call_reply
from tests.fakes.web import FakeWeb, make_article
from tests.loop.reply_scripts import DONE_PLAN, make_plan, script_by_role
from tests.server.conftest import InProcessService
from tests.server.http_helpers import ConversationClient, declare_command, wrap_program
from tests.tools.helpers import PNG_BYTES, extract_tool_results

SOURCE_HOST = "towns.example"
DIRECTORY_PLACEHOLDER = "sample-directory"
MAX_PROMPT_CHARS = 40
ASH_FACT = "Townash has 11 bridges."
BIRCH_FACT = "Townbirch has 12 bridges."
FILE_FACT = "Towncedar has 13 bridges."
ASH_TASK = {"name": "Look up Townash", "query": "Townash bridges"}
BIRCH_TASK = {"name": "Look up Townbirch", "query": "Townbirch bridges"}
ORDER_CALL = make_tool_call_reply("place_order", symbol="MSFT", side="buy", qty=2)
SAMPLES_DIRECTORY = Path(__file__).parent


class ScriptedUI(UI):
    def __init__(self, *lines):
        self.lines = list(lines)
        self.output = ""

    def read(self):
        return self.lines.pop(0) if self.lines else None

    def write(self, text):
        self.output += text

    def note(self, text):
        pass


class ScriptedReviewer:
    def answer(self, questions):
        return ["Road bridges."] * len(questions)

    def edit(self, brief, tasks):
        return [task.name for task in tasks]


def create_flow(function_calls):
    """Return the sample's flow. Its function steps append their names to `function_calls`."""

    def remember_town(context):
        function_calls.append("remember_town")
        return Context(text=context.text, memory={"town": context.text})

    def publish_text(text):
        function_calls.append("publish_text")
        return text

    steps = [
        {"function": "remember_town"},
        {"name": "code", "prompt": "Give the code of {{ town }}.", "validate": [{"regex": r"^\d+$"}]},
        {"name": "research", "objective": "Count the bridges of {{ town }}."},
        {"function": "publish_text"},
        {"prompt": "Summarise {{ code }}: {{ research }}"},
    ]
    return Flow("towns", steps, functions=[remember_town, publish_text], memory={"town": ""})


class SampleGenerator:
    """One method per scenario. A scenario that calls `dump_journal` mid-run yields a crashed run."""

    def __init__(self, model, web, alpaca):
        self.model = model
        self.web = web
        self.alpaca = alpaca
        self.dump = None
        self.site_url = f"http://{SOURCE_HOST}:{web.server_port}"
        for fact in (ASH_FACT, BIRCH_FACT):
            town = fact.split()[0]
            web.pages[f"/{town.lower()}"] = make_article(town, "The river freezes in some winters.", fact)
            web.results[f"{town} "] = [{"link": f"{self.site_url}/{town.lower()}", "title": town, "snippet": "A town."}]
        self.ash_result = f"{ASH_FACT} ({self.site_url}/townash)"
        self.birch_result = f"{BIRCH_FACT} ({self.site_url}/townbirch)"

    def dump_journal(self):
        """Keep the first dump of this scenario."""
        if self.dump is None:
            self.dump = dump_database(Path(".babyagi/journal.sqlite3"))

    def post_message(self, kind, **data):
        with open_journal(Settings.load()) as journal:
            journal.post_message(journal.find_run().id, kind, data)

    def generate_finished(self):
        """A reviewed, steered, deep run with a failed task, failed and rejected pages, and output files."""
        Path("workspace").mkdir()
        Path("workspace/notes.md").write_text("Old notes.")
        self.web.pages["/old"] = make_article("Old", "Townash had 2 bridges.", date="1999-01-01")
        tool_calls = [
            make_tool_call_reply("read_page", url=f"{self.site_url}/missing"),
            make_tool_call_reply("read_page", url=f"{self.site_url}/old"),
            make_tool_call_reply("calculate", expression="11 + 12"),
            make_tool_call_reply("todo", tasks=["Check the total"]),
            make_tool_call_reply("write_file", path="notes.md", text="There are 23 bridges."),
            make_tool_call_reply("read_page", url="notes.md"),
        ]

        def execute_task(request):
            if request.task == ASH_TASK["name"]:
                self.post_message("promote", task=3)
                self.post_message("drop", task=4)
                self.post_message("add", text="Count the ferries", remote=False)
                self.post_message("tell", text="Be brief.", remote=False)
                self.model.shutdown_event.wait(2)  # The inbox is polled.
                return self.ash_result
            if request.task == "Save the total":
                call_count = len(extract_tool_results(request))
                return tool_calls[call_count] if call_count < len(tool_calls) else "The total is 23."
            return {BIRCH_TASK["name"]: self.birch_result}.get(request.task, FakeError(400, "Refused"))

        save_task = {"name": "Save the total", "offline": True, "tools": ["files"]}
        tasks = [ASH_TASK, BIRCH_TASK, save_task, "Count the tunnels"]
        first_plan = make_plan(*tasks, deliverable="A list", requirements=["Bridge counts"], since="2020-01-01")
        self.model.responder = script_by_role(
            plan=lambda request: (
                first_plan if "deliverable" in request.schema["properties"] else make_plan(answered=[1])
            ),
            order={"order": [1, 2, 3, 4]},
            execute=execute_task,
            judge={"supported": True, "mended": ""},
            write=f"{self.ash_result}\n{self.birch_result}",
        )
        settings = {"depth": "deep", "workers": 1, "workspace": "workspace", "output": "report.md"}
        BabyAGI(review=ScriptedReviewer(), approve=True, **settings).run("Count the bridges")

    def generate_private(self):
        """A run with files and a site policy, stopped twice while its last task waited for the model."""
        Path("cedar.txt").write_text(FILE_FACT)

        def execute_task(request):
            if request.task == BIRCH_TASK["name"]:
                self.post_message("stop")
                self.model.shutdown_event.wait()
            return self.ash_result if request.task == ASH_TASK["name"] else f"{FILE_FACT} (file:cedar.txt)"

        web_tasks = [task | {"query": f"web: {task['query']}"} for task in (ASH_TASK, BIRCH_TASK)]
        tasks = [{"name": "Read the file", "query": "Towncedar bridges"}, *web_tasks]
        self.model.responder = script_by_role(
            plan=[make_plan(*tasks), make_plan()], order={"order": [1, 2, 3]}, execute=execute_task
        )
        objective = f"Count the bridges, as {self.site_url}/townash does"
        with suppress(BabyAGIError):
            BabyAGI(files="cedar.txt", sites=f"{SOURCE_HOST},-ads.example", workers=1).run(objective)
        with suppress(BabyAGIError):
            BabyAGI().resume()

    def generate_flow(self):
        """A flow with a validation retry and a partial objective, which failed at its last step."""
        self.model.script = ["Not a number.", "4711"]
        refusal = FakeError(400, "Refused")
        self.model.responder = script_by_role(
            plan=[make_plan(ASH_TASK), refusal], execute=self.ash_result, write=refusal
        )
        with suppress(BabyAGIError):
            create_flow([]).run("Townash")

    def generate_chat(self):
        """A chat, private through an image, that crashed inside its second payment."""
        Path("photo.png").write_bytes(PNG_BYTES)

        @reads
        def get_photo() -> bytes:
            """Return a photo."""
            return PNG_BYTES

        def pay(text):
            if text == "Lee":
                self.dump_journal()
            return f"Paid {text}."

        replies = [
            "Forgotten reply.",
            "Long reply. " * 400,
            make_tool_call_reply("get_photo"),
            "Another long reply. " * 200,
            make_tool_call_reply("start_objective", objective="Count the bridges"),
            "That is all.",
            make_tool_call_reply("pay", text="Kim"),
            make_tool_call_reply("pay", text="Lee"),
            "Unreached.",
        ]
        self.model.responder = script_by_role(
            plan=[make_plan(ASH_TASK), DONE_PLAN],
            execute=self.ash_result,
            write=lambda request: replies.pop(0) if request.tools else "The user is Ana.",
        )
        lines = ["/system Speak like a pilot.", "Forgotten message", "/reset", "/image photo.png", "I am Ana", "Photo"]
        interfaces = [get_photo, Interface("pay", "Pays a person.", pay)]
        ui = ScriptedUI(*lines, "Research", "Pay both")
        Convo(interfaces=interfaces, ui=ui, approve=True, context_tokens=6000).loop()

    def generate_conversation(self):
        """An assistant conversation whose program has one call resolved and waits for the second."""
        code = 'contact = find("Ana")\nsend(contact["phone"], str(calculate("6*7")))\nfinal_answer(contact["phone"])'
        self.model.script = [wrap_program(code)]
        service = InProcessService()
        commands = (
            declare_command("find", "object", person="string"),
            declare_command("send", to="string", text="string"),
        )
        conversation = ConversationClient(service, *commands)
        conversation.resolve_call(conversation.send_message("Text Ana")["pending"], value={"phone": "555"})
        service.stop()

    def generate_order(self):
        """A service run that crashed after Alpaca booked its approved order and before the response arrived."""
        self.alpaca.faults_after_order = [self.dump_journal]
        task = {"name": "Buy", "offline": True, "tools": ["trading"]}
        self.model.responder = script_by_role(plan=[make_plan(task), DONE_PLAN], execute=[ORDER_CALL, "Unreached."])
        with patch.dict(os.environ, self.alpaca.env):
            service = InProcessService()
            run_path = service.start_run("Buy two shares")
            (approval,) = service.wait_for_run(run_path, lambda detail: detail["approvals"])["approvals"]
            service.post(f"{run_path}/approvals/{approval['id']}", json={"allowed": True})
            service.wait_for_end(run_path)
            service.stop()

    def generate_custom_chain(self):
        """A run with a custom execution chain that crashed in its second task."""

        def execute_task(values):
            if values["task"] == "Second":
                self.dump_journal()
            return f"Stored result of {values['task']}."

        self.model.responder = script_by_role(
            plan=[make_plan("First", "Second"), make_plan()], order={"order": [1, 2]}, write="Unreached."
        )
        BabyAGI(task_execution_chain=RunnableLambda(execute_task), workers=1).run("Do both")

    def generate_fallback_calls(self):
        """A chat whose model refuses native tools, and that crashed after a tagged call."""

        def answer_after_dump(request):
            self.dump_journal()
            return "Unreached."

        self.model.script = [FakeError(400, "It does not support tools"), "[__PAY__] Kim [/__PAY__]"]
        self.model.responder = answer_after_dump
        interface = Interface("pay", "Pays a person.", lambda text: f"Paid {text}.")
        Convo(tools=[interface], ui=ScriptedUI("Pay Kim"), approve=True).loop()

    def generate_continuous(self):
        """A continuous run that rejected a page for its date, admitted it in cycle 2, and was stopped there."""
        self.web.pages["/townash"] = make_article("Townash", "Townash had 2 bridges.", date="1999-01-01")

        def execute_task(request):
            if request.task == ASH_TASK["name"]:
                self.web.pages["/townash"] = make_article("Townash", ASH_FACT)
                return "No recent page exists."
            self.post_message("stop")
            self.model.shutdown_event.wait()

        second_task = {"name": "Read Townash again", "read": f"{self.site_url}/townash"}
        plans = [make_plan(ASH_TASK, since="2020-01-01"), DONE_PLAN, make_plan(second_task), make_plan()]
        self.model.responder = script_by_role(plan=plans, execute=execute_task)
        with suppress(BabyAGIError):
            BabyAGI(continuous=True, every=0).run("Watch the bridges")

    def generate_submitted(self):
        """A run that waits for a worker, with its files in the journal."""
        Path("cedar.txt").write_text(FILE_FACT)
        settings = Settings.load(objective="Count the bridges", files="cedar.txt")
        with open_journal(settings) as journal:
            log = journal.claim_run(create(journal, settings, "objective", settings.objective, {}))
            input_files.upload_files(log, settings, input_files.find_input_files(settings))
            log.requeue_run()
            log.release_lock()


def format_sql_value(value):
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            if value.decode().isprintable():
                return f"CAST({format_sql_value(value.decode())} AS BLOB)"
        return f"X'{value.hex()}'"
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else repr(value)


def truncate_prompts(request_json):
    request = json.loads(request_json)
    for message in request["messages"]:
        message.update({key: value[:MAX_PROMPT_CHARS] for key, value in message.items() if isinstance(value, str)})
    return json.dumps(request, separators=(",", ":"))


def dump_database(path):
    """Return the database as SQL, with text blobs readable."""
    with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(":memory:")) as snapshot:
        source.backup(snapshot)
        snapshot.create_function("truncate_prompts", 1, truncate_prompts)
        snapshot.execute("UPDATE steps SET request = truncate_prompts(request) WHERE path LIKE '%/call'")
        schema = snapshot.execute("SELECT type, name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite%'").fetchall()
        statements = [sql for _, _, sql in schema] + [
            f"INSERT INTO {name} VALUES({','.join(map(format_sql_value, row))})"
            for object_type, name, _ in schema
            if object_type == "table"
            for row in snapshot.execute(f"SELECT * FROM {name}")
        ]
    return ";\n".join([*statements, ""]).replace(Path.cwd().as_posix().lstrip("/"), DIRECTORY_PLACEHOLDER)


def generate_samples(scenario_names):
    output_directory = SAMPLES_DIRECTORY / f"format-{len(MIGRATIONS)}"
    output_directory.mkdir(exist_ok=True)
    getaddrinfo = socket.getaddrinfo

    def resolve_source_host(host, *args, **kwargs):
        assert host in (SOURCE_HOST, "127.0.0.1", b"127.0.0.1"), host
        return getaddrinfo("127.0.0.1", *args, **kwargs)

    all_method_names = [name for name in vars(SampleGenerator) if name.startswith("generate_")]
    for method_name in [f"generate_{name}" for name in scenario_names] or all_method_names:
        with (
            TemporaryDirectory() as directory,
            chdir(directory),
            closing(FakeModel()) as model,
            closing(FakeWeb()) as web,
            closing(FakeAlpaca()) as alpaca,
            patch.dict(os.environ, {"HOME": directory, "OLLAMA_HOST": web.url, **model.env, **web.env}, clear=True),
            patch("socket.getaddrinfo", resolve_source_host),
        ):
            os.environ["BABYAGI_ALLOW_HOSTS"] = SOURCE_HOST
            generator = SampleGenerator(model, web, alpaca)
            getattr(generator, method_name)()
            generator.dump_journal()
        (output_directory / f"{method_name.removeprefix('generate_')}.sql").write_text(generator.dump, encoding="utf-8")


if __name__ == "__main__":
    generate_samples(sys.argv[1:])
