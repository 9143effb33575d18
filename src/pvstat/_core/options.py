"""Options, each declared once: as a field of a frozen record, annotated with its help and range.

`takes` turns such a record into a function's signature and the Args of its docstring, and
`cli.command.command_for` turns it into a command.
"""

import inspect
import math
import textwrap
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import MISSING, dataclass, fields, replace
from functools import cache, cached_property, wraps
from numbers import Real
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, ParamSpec, TypeVar, Union, get_args, get_origin

from pvstat._core.errors import MAX_TOYS, OptionError, check_choice, check_whole, spell
from pvstat._core.records import Record

_Parameters = ParamSpec("_Parameters")
_Options = TypeVar("_Options", bound="Options")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Option:
    """What users are told about one option, and the values that it may take."""

    help: str
    metavar: str | None = None
    """What stands for the value in `--help`."""
    choices: Collection[str] | None = None
    """Text must be one of these, in any letter case."""
    least: float = -math.inf
    most: float = math.inf
    flags: tuple[str, ...] = ()
    """The command line's spellings, where `--` and the name will not do."""
    in_python: str = ""
    """Further help, about values that only Python can give."""
    python_only: bool = False
    file_suffixes: tuple[str, ...] = ()
    """Text that ends in one of these is a path, though other text is a name."""
    check: Callable[[Any], None] | None = None
    """Refuses a bad value, where the type and the range cannot say what is allowed."""


@dataclass(frozen=True)
class Declaration:
    """One field of a record of options."""

    name: str
    option: Option
    annotation: Any
    default: Any
    """`MISSING` if the option is required."""
    positional: bool
    types: tuple[Any, ...]
    """The members of the annotation, if that is a union, or else the annotation alone."""

    @cached_property
    def _kinds(self) -> set[Any]:
        return set(self.types) - {NoneType}

    def checked(self, value: Any) -> Any:
        """The value, in its plain type. Numbers, flags and choices need no `check` of their own."""
        if value is None and NoneType in self.types:
            return None
        name, option, kinds = self.name, self.option, self._kinds
        if option.check:
            option.check(value)
        elif option.choices is not None and (isinstance(value, str) or kinds == {str}):
            by_folded = {choice.casefold(): choice for choice in option.choices}
            value = by_folded.get(str(value).casefold(), value)
            check_choice(name, value, option.choices)
        elif kinds == {int}:
            check_whole(name, value, max(option.least, 0), option.most)
            return int(value)
        elif kinds == {float}:
            is_number = isinstance(value, Real) and not isinstance(value, bool)
            if not (is_number and option.least <= value <= option.most):
                raise OptionError(f"{spell(name)} is {value!r}; give a number{_range(option)}")
            return float(value)
        elif kinds == {bool}:
            if value not in (True, False):
                raise OptionError(f"{spell(name)} is {value!r}; give True or False")
            return bool(value)
        return value


@dataclass(frozen=True, kw_only=True)
class Options(Record):
    """The base of a record whose fields are annotated `Annotated[type, Option(...)]`.

    A command's record inherits the groups of options that it shares with other commands.
    """

    given: ClassVar[Collection[str]] = ()
    """In a function that `takes` the record, the names of the options that its caller set."""
    defaults_from: ClassVar[tuple[type, str] | None] = None
    """A group whose defaults the function takes from elsewhere, and the words that say where."""

    def __post_init__(self) -> None:
        record: type = type(self)
        for declared in declarations(record):
            if (value := getattr(self, declared.name)) is not declared.default:
                object.__setattr__(self, declared.name, declared.checked(value))

    def part(self, group: type[_Options]) -> _Options:
        """One of the groups that this record inherits, as a record of its own."""
        return group(**{item.name: getattr(self, item.name) for item in fields(group)})


Seed = Annotated[int, Option("The random seed. The same seed gives the same result.", "N")]
Toys = Annotated[
    int | None,
    Option("How many toys to run. By default, as many as are needed.", "N", least=1, most=MAX_TOYS),
]


@cache
def declarations(record: type) -> tuple[Declaration, ...]:
    """The options of a record, with the positional ones first."""
    group, origin = getattr(record, "defaults_from", None) or (Options, "")
    found = []
    for item in sorted(fields(record), key=lambda item: bool(item.kw_only)):
        if get_origin(item.type) is not Annotated:
            continue
        annotation, *_, option = get_args(item.type)
        default = item.default
        if item in fields(group):
            option, default = replace(option, help=f"{option.help} By default, {origin}."), None
        is_union = get_origin(annotation) in (Union, UnionType)
        types = get_args(annotation) if is_union else (annotation,)
        found.append(Declaration(item.name, option, annotation, default, not item.kw_only, types))
    return tuple(found)


def takes(
    record: Callable[_Parameters, _Options],
) -> Callable[[Callable[[_Options], _Result]], Callable[_Parameters, _Result]]:
    """Give a function of one record of options the record's own parameters.

    Type checkers see them too. An option that is given as None keeps its default.
    """
    declared = declarations(record)

    def decorate(function: Callable[[_Options], _Result]) -> Callable[_Parameters, _Result]:
        signature = inspect.signature(function).replace(parameters=list(_parameters(declared)))
        required = {item.name for item in declared if item.default is MISSING}
        positional = [item.name for item in declared if item.positional]
        names = set(signature.parameters)

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> _Result:
            bound = dict(zip(positional, arguments, strict=False), **keywords)
            if len(bound) < len(arguments) + len(keywords) or not required <= bound.keys() <= names:
                signature.bind(*arguments, **keywords)  # slow, so it only words the TypeError
            given = {k: v for k, v in bound.items() if v is not None or k in required}
            if "config" in given:
                from pvstat._core.analysis_table import with_analysis_table

                given = with_analysis_table(given, declared)
            options = record(**given)  # type: ignore[call-arg]
            object.__setattr__(options, "given", frozenset(given))
            return function(options)

        call.__doc__ = _with_args(inspect.getdoc(function) or "", declared)
        call.__annotations__ = {item.name: item.annotation for item in declared}
        call.__annotations__["return"] = signature.return_annotation
        vars(call).update(__signature__=signature, options=record)
        return call

    return decorate


def _parameters(declared: Iterable[Declaration]) -> Iterator[inspect.Parameter]:
    parameter = inspect.Parameter
    for item in declared:
        kind = parameter.POSITIONAL_OR_KEYWORD if item.positional else parameter.KEYWORD_ONLY
        default = parameter.empty if item.default is MISSING else item.default
        yield parameter(item.name, kind, default=default, annotation=item.annotation)


def _with_args(docstring: str, declared: Iterable[Declaration]) -> str:
    lines = ["Args:"]
    for item in declared:
        option = item.option
        choices = f"One of {', '.join(map(repr, option.choices))}." if option.choices else ""
        text = " ".join(filter(None, (f"{item.name}:", option.help, choices, option.in_python)))
        lines.append(textwrap.fill(text, 96, initial_indent=" " * 4, subsequent_indent=" " * 8))
    summary, returns, rest = docstring.partition("\n\nReturns:")
    return f"{summary}\n\n" + "\n".join(lines) + returns + rest


def _range(option: Option) -> str:
    if option.most < math.inf:
        return f" from {option.least:g} to {option.most:g}"
    return f", {option.least:g} or more" if option.least > -math.inf else ""
