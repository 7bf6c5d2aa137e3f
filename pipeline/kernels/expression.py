"""A kernel written as text: `0.5 * rbf(scale=[0.5, 1]) + linear(columns=[age, dose])`.

The text is parsed and its tree is read. Nothing in it is run.
"""

import ast
import operator
from typing import Any

from pipeline.errors import UserError, check_choice
from pipeline.kernels.custom import Custom
from pipeline.kernels.families import DefaultGrids, decorated, family
from pipeline.kernels.kernel import FAMILIES, Kernel

OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Pow: operator.pow}
WORDS = {"true": True, "false": False, "null": None}
EXAMPLE = "0.5 * rbf(scale=[0.5, 1]) + linear(columns=[age, 'blood pressure'])"
MAX_LENGTH = 10_000


def parse_kernel(text: str, grids: DefaultGrids = None) -> Kernel:
    try:
        if len(text) > MAX_LENGTH:
            raise SyntaxError(f"it has more than {MAX_LENGTH:,} characters")
        source = f"({text}\n)"
        return _kernel(_with_columns_as_typed(ast.parse(source, mode="eval"), source).body, grids)
    except (SyntaxError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else "it is nested too deeply"
        raise UserError(f"Cannot read the kernel {text[:200]!r}: {reason}. An example: {EXAMPLE}") from None


def _with_columns_as_typed(tree: ast.Expression, source: str) -> ast.Expression:
    """Python would read the column 1_1 as 11, and µg as μg."""
    for word in ast.walk(tree):
        if isinstance(word, ast.keyword) and word.arg == "columns":
            items = word.value.elts if isinstance(word.value, ast.List | ast.Tuple) else [word.value]
            for place, item in enumerate(items):
                typed = str(ast.get_source_segment(source, item))
                is_number = isinstance(item, ast.Constant) and isinstance(item.value, int | float)
                if (is_number and not typed.isdecimal()) or (isinstance(item, ast.Name) and typed != "null"):
                    items[place] = ast.Constant(typed)
            if not isinstance(word.value, ast.List | ast.Tuple):
                word.value = items[0]
    return tree


def _kernel(node: ast.expr, grids: DefaultGrids) -> Kernel:
    value = _operand(node, grids)
    if not isinstance(value, Kernel):
        raise SyntaxError(f"{ast.unparse(node)} is not a kernel")
    return value


def _operand(node: ast.expr, grids: DefaultGrids) -> Any:
    match node:
        case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
            first, second = _operand(left, grids), _operand(right, grids)
            if not isinstance(first, Kernel) and not (
                isinstance(second, Kernel) and isinstance(sign, ast.Mult | ast.Add)
            ):
                raise SyntaxError(f"{ast.unparse(node)} is not a kernel")
            return OPERATORS[type(sign)](first, second)
        case ast.UnaryOp(ast.USub(), inner) if not isinstance(inner, ast.Constant):
            return -_kernel(inner, grids)
        case ast.Name(name):
            return _call(name, [], [], grids)
        case ast.Call(ast.Name(name), arguments, keywords):
            return _call(name, arguments, keywords, grids)
    return _value(node)


def _call(name: str, arguments: list[ast.expr], keywords: list[ast.keyword], grids: DefaultGrids) -> Kernel:
    check_choice("A kernel in an expression", name, [*FAMILIES, "normalised", "custom"])
    if any(keyword.arg is None for keyword in keywords):
        raise SyntaxError("** cannot pass parameters")
    settings = {
        str(word.arg): _kernel(word.value, grids) if word.arg == "base" else _value(word.value) for word in keywords
    }
    match name, arguments:
        case "normalised", [inner] if not settings:
            return _kernel(inner, grids).normalised()
        case "normalised", _:
            raise SyntaxError("normalised(…) takes one kernel")
        case "custom", [function]:
            options = {key: settings.pop(key) for key in ("columns", "normalise") if key in settings}
            reference = ast.unparse(function).strip("'")
            return decorated(Custom(reference, **settings), **options)
        case "custom", _:
            raise SyntaxError("custom(…) takes a module.function, then its parameters by name")
        case (("mean_embedding" | "embedding_rbf"), [base]):
            return family(name, {"base": _kernel(base, grids)} | settings, grids)
        case _, []:
            return family(name, settings, grids)
    raise SyntaxError(f"{name}(…) takes its parameters by name")


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value) if isinstance(value, int | float | str | None):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(value)) if isinstance(value, int | float):
            return -value
        case ast.Name(word):
            return WORDS.get(word, word)
        case ast.List(items) | ast.Tuple(items):
            return [_value(item) for item in items]
    raise SyntaxError(f"{ast.unparse(node)} is not allowed here")
