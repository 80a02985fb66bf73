"""Static validation of flow definitions, before any model request."""

from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter

from jinja2 import TemplateSyntaxError

from babyagi.flows import functions, templates
from babyagi.flows.catalog import FlowCatalog
from babyagi.flows.diagnostics import Location, format_unknown_name, raise_validation_errors
from babyagi.flows.schema import FlowStep, Validator

ValidationIssues = Iterator[tuple[Location, str]]
BUILTIN_VARIABLES = {"text", "input", "memory", "images", "feedback"}
MAX_NESTING_DEPTH = 30


def validate_flows(
    catalog: FlowCatalog,
    flows: Collection[str],
    input_names: Collection[str] = (),
    tools: Collection[str] | None = None,
) -> None:
    """Validate the templates, references and dependency graph of `flows`.

    Args:
        catalog: The definitions to resolve names against.
        flows: The names of the flows to validate.
        input_names: The names that the caller puts in memory.
        tools: The available tool and group names, or None to skip validating tool references.

    Raises:
        SettingsError: Lists the errors, each with its location.
    """
    checker = _FlowChecker(catalog, set(input_names), tools)
    issues = [issue for name in flows for issue in checker.check_flow(name)] + list(
        _check_dependency_graph(catalog, flows)
    )
    raise_validation_errors(
        [
            f"{catalog.get_origin('flows', str(location[1])).format_location(location)}: {message}"
            for location, message in issues
        ]
    )


def _check_dependency_graph(catalog: FlowCatalog, flows: Collection[str]) -> ValidationIssues:
    dependencies = {
        name: {
            dependency
            for step in catalog.flows[name].steps
            for dependency in (step.flow, *step.tools)
            if dependency in flows
        }
        for name in flows
    }
    depths: dict[str | None, int] = {}
    try:
        for name in TopologicalSorter(dependencies).static_order():
            depths[name] = 1 + max((depths[dependency] for dependency in dependencies[str(name)]), default=0)
            if depths[name] == MAX_NESTING_DEPTH + 1:
                yield ("flows", str(name)), f"flows are nested more than {MAX_NESTING_DEPTH} deep: join some."
    except CycleError as error:
        cycle = error.args[1][::-1]
        yield ("flows", cycle[0]), f"it runs itself, in the cycle {' -> '.join(cycle)}: remove one of these steps."


class _FlowChecker:
    def __init__(self, catalog: FlowCatalog, input_names: set[str], tools: Collection[str] | None) -> None:
        self.catalog = catalog
        self.input_names = input_names
        self.tools = tools

    def check_flow(self, name: str) -> ValidationIssues:
        flow = self.catalog.flows[name]
        yield from self._check_client(("flows", name), flow.client)
        self.memory_names = {*self.input_names, *flow.inputs, *flow.memory}
        self.step_names = {step.name for step in flow.steps}
        self.has_prior_function_step = False  # A function step may add any name to memory.
        for index, step in enumerate(flow.steps):
            yield from self._check_step(("flows", name, "steps", index), step)
            self.memory_names |= {step.name} if step.name else set()
            self.has_prior_function_step |= bool(step.function)

    def _check_step(self, location: Location, step: FlowStep) -> ValidationIssues:
        variable_names = BUILTIN_VARIABLES | self.memory_names
        for key in ("when", "each"):
            if expression := getattr(step, key):
                yield from self._check_template(
                    (*location, key), f"{{{{ {templates.strip_braces(expression)} }}}}", variable_names
                )
        variable_names = variable_names | {"item"} if step.each else variable_names
        yield from self._check_entry(location, step, ("prompt", "system", "objective", "input"), variable_names)
        for index, validator in enumerate(step.validators):
            yield from self._check_entry(
                (*location, "validate", index), validator, ("contains", "judge"), variable_names
            )
        if step.flow:
            yield from self._check_nested_flow((*location, "flow"), step.flow, self.memory_names)
        for index, tool in enumerate(step.tools if self.tools is not None else ()):
            if tool not in (names := {*(self.tools or ()), *self.catalog.tools, *self.catalog.flows}):
                hint = "Some need a flag, such as --files, --load-tools or --enable-dangerous."
                yield (*location, "tools", index), format_unknown_name("tool", tool, names, hint)

    def _check_entry(
        self, location: Location, entry: FlowStep | Validator, keys: tuple[str, ...], variable_names: set[str]
    ) -> ValidationIssues:
        yield from self._check_client(location, entry.client)
        for key in keys:
            if template := getattr(entry, key):
                yield from self._check_template((*location, key), template, variable_names)
        if entry.function:
            extra_variables = {"context", "value"} if isinstance(entry, Validator) else {"context"}
            yield from self._check_function((*location, "function"), entry.function, variable_names | extra_variables)

    def _check_client(self, location: Location, name: str | None) -> ValidationIssues:
        if name and name not in self.catalog.clients:
            yield (
                (*location, "client"),
                format_unknown_name("client", name, self.catalog.clients, "Define it under `clients`."),
            )

    def _check_nested_flow(self, location: Location, name: str, memory_names: set[str]) -> ValidationIssues:
        if (flow := self.catalog.flows.get(name)) is None:
            yield location, format_unknown_name("flow", name, self.catalog.flows)
        elif missing_inputs := sorted(set(flow.inputs) - memory_names - set(flow.memory)):
            yield location, f"{name} needs {', '.join(missing_inputs)}: add it to this flow's `inputs` or `memory`."

    def _check_function(self, location: Location, name: str, variable_names: set[str]) -> ValidationIssues:
        if (function := self.catalog.functions.get(name)) is None:
            hint = "Return it from get_functions() in a --load-tools file, or pass it in `functions`."
            yield location, format_unknown_name("function", name, self.catalog.functions, hint)
            return
        for parameter in functions.get_unbound_parameters(function, variable_names):
            yield (
                location,
                f"{name} takes {parameter}, but {self._describe_missing_variable(parameter, variable_names)}",
            )

    def _check_template(self, location: Location, template: str, variable_names: set[str]) -> ValidationIssues:
        try:
            variables, fields = templates.find_required_names(template)
        except TemplateSyntaxError as error:
            hint = "Put braces that are meant as text between {% raw %} and {% endraw %}."
            yield location, f"line {error.lineno} of the template is wrong: {str(error.message).rstrip('.')}. {hint}"
            return
        except RecursionError:
            yield location, "the template is nested too deeply."
            return
        for name in sorted(
            (variables - variable_names) | (set() if self.has_prior_function_step else fields - self.memory_names)
        ):
            yield location, self._describe_missing_variable(name, variable_names)

    def _describe_missing_variable(self, name: str, variable_names: set[str]) -> str:
        if name == "item":
            return "there is no `item` here: it exists only in a step with `each`."
        if name in self.step_names:
            return f"{name!r} is not made until this step or a later one: move that step up."
        return format_unknown_name(
            "variable", name, variable_names, "Name an earlier step so, or list it under `inputs`."
        )
