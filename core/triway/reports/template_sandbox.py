"""A Jinja environment for users' templates, with a bound on the time and memory that one rendering takes."""

import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError, meta, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment, safe_range
from jinja2.visitor import NodeTransformer

from triway.common.number_format import format_number

MAX_COST = 4_000_000
"""The cost of a rendering is the count of characters that it produces, plus `STEP_COST` for each operation."""
STEP_COST = 200
MAX_EXPONENT = 100

_FILTERS = """abs capitalize count d default e escape first float format int join last length list lower max min
    replace round sort string sum title trim truncate upper urlencode""".split()
_METHODS = """capitalize cycle endswith format join lower lstrip replace rsplit rstrip split splitlines startswith
    strip title upper""".split()
_UNSUPPORTED_NODES = (
    *(nodes.Macro, nodes.CallBlock, nodes.AssignBlock, nodes.FilterBlock, nodes.Block),
    *(nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport, nodes.EvalContextModifier),
)
_UNBOUNDED_FORMAT = re.compile(r"%(?:\([^%]*\))?[-+ #.\d]*(?:\*|\d{4})|\{[^{}]*(?:\{|\d{4})")
"""A printf or `str.format` field whose width or precision has four digits, or comes from an argument."""
_COST_MESSAGE = "it repeats or calculates too much for a letter"


class _CostInstrumenter(NodeTransformer):
    """Wraps each loop's iterable, and each expression that builds a value, in a filter that charges its cost."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        if isinstance(node, _UNSUPPORTED_NODES) or getattr(node, "recursive", False):
            raise TemplateError('only the statements "if", "for" and "set" with a value are supported')
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = nodes.Filter(node.iter, "charge_each", [], [], None, None)
        builds_value = isinstance(node, nodes.Concat | nodes.BinExpr | nodes.List | nodes.Dict | nodes.Tuple)
        if builds_value and getattr(node, "ctx", "load") == "load":
            return nodes.Filter(node, "charge", [], [], None, None)
        return node


class TemplateSandbox(ImmutableSandboxedEnvironment):
    """Escapes values for XML, and raises `TemplateError` before the cost since `reset_cost` exceeds `MAX_COST`."""

    intercepted_binops = frozenset({"*", "**", "%"})

    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, autoescape=True, optimized=False, finalize=_format_result)
        self.field_names: set[str] = set()
        """The variables that the compiled templates read."""
        self._cost = 0
        self.globals = {"range": safe_range}
        self.filters = {name: self._wrap_function(self.filters[name], name) for name in _FILTERS}
        self.filters |= {"charge": self._charge_value, "charge_each": self._charge_each}

    def compile_source(self, source: str) -> Template:
        tree = _CostInstrumenter().visit(self.parse(source)).set_environment(self)
        self.field_names |= meta.find_undeclared_variables(tree)
        return self.from_string(tree)

    def reset_cost(self) -> None:
        self._cost = 0

    def render_template(self, template: Template, fields: Mapping[str, object]) -> str:
        return "".join(map(self._charge_value, template.generate(fields)))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        name = getattr(function, "__name__", "")
        if name and name not in _METHODS and function is not safe_range:
            raise TemplateError(f'the function "{name}" is not supported')
        receiver = getattr(getattr(function, "__wrapped__", function), "__self__", "")
        _check_operands(name, [receiver, *args, *kwargs.values()])
        return self._charge_value(super().call(context, function, *args, **kwargs))

    def call_binop(self, context: Context, symbol: str, left: Any, right: Any) -> Any:
        if symbol == "**":
            return math.pow(left, right)  # Overflows at once, where an integer power would run for hours.
        if symbol == "%":
            _check_operands("format", [left, right])
            return operator.mod(left, right)
        for sequence, count in ((left, right), (right, left)):
            if isinstance(sequence, str | list | tuple) and len(str(sequence)) * count > MAX_COST:
                raise TemplateError(_COST_MESSAGE)
        return operator.mul(left, right)

    def _wrap_function(self, function: Callable[..., Any], name: str) -> Callable[..., Any]:
        @wraps(function)
        def call_checked(*args: Any, **kwargs: Any) -> Any:
            _check_operands(name, [*args[hasattr(function, "jinja_pass_arg") :], *kwargs.values()])
            return self._charge_value(function(*args, **kwargs))

        return call_checked

    def _charge_value[T](self, value: T) -> T:
        self._cost += STEP_COST + len(str(value))
        if self._cost > MAX_COST:
            raise TemplateError(_COST_MESSAGE)
        return value

    def _charge_each[T](self, items: Iterable[T]) -> Iterator[T]:
        return map(self._charge_value, items)


def _check_operands(name: str, operands: list[Any]) -> None:
    """Raise `TemplateError` if the function `name` could build a value of more than `MAX_COST` from `operands`."""
    sizes = [len(operand) if isinstance(operand, range) else len(str(operand)) for operand in operands]
    if (
        math.prod(sorted(sizes)[-2:]) > MAX_COST
        or (name == "format" and _UNBOUNDED_FORMAT.search(str(operands[0])))
        or (name == "round" and any(isinstance(digits, int) and abs(digits) > MAX_EXPONENT for digits in operands[1:]))
    ):
        raise TemplateError(_COST_MESSAGE)


def _format_result(value: object) -> object:
    """Format a calculated float without binary rounding noise or a trailing ".0"."""
    return format_number(value, ".10g") if type(value) is float else value
