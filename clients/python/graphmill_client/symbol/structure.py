"""The part of a symbol that NNVM defines: indexing, listing, composition, attributes and control dependencies."""

import operator
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from graphmill_client.names import did_you_mean
from graphmill_client.symbol import mxnet_rules, scopes
from graphmill_client.symbol.building import applied, constant, output_suffixes
from graphmill_client.symbol.graph import Entry, Graph, Node, Operation, SymbolError, Variable, copied, single
from graphmill_client.symbol.operators import Operators
from graphmill_client.symbol.pictures import as_text
from graphmill_client.symbol.roles import auxiliary_names
from graphmill_client.symbol.specs import MXNET, spec_for
from graphmill_client.symbol.values import as_attribute


def _attributes(node: Node) -> dict[str, Any]:
    found = node.hints | (node.attrs if isinstance(node, Operation) else {})
    return mxnet_rules.listed(found) if node.dialect == MXNET else found


def _settable(node: Operation, given: Mapping[str, Any]) -> list[str]:
    """The keys that are the op's attributes. Where only the server knows them, none may pass for an annotation."""
    if spec := spec_for(node):
        return [key for key, slot in spec.slots.items() if slot.annotation]
    return [key for key in given if key in node.attrs or not ("" in node.blocks or key in node.hints)]


class Structure(Operators):
    __slots__ = ()

    def _only_node(self) -> Node | None:
        nodes = dict.fromkeys(entry.node for entry in self._heads) or dict.fromkeys(self._kept)
        return next(iter(nodes)) if len(nodes) == 1 else None

    def _node(self, what: str) -> Node:
        if (node := self._only_node()) is None:
            raise SymbolError(f"{what} needs the symbol of one op or variable, but got a group")
        return node

    @property
    def name(self) -> str | None:
        """That of its op or variable. A group has none."""
        return node.name if (node := self._only_node()) else None

    def __repr__(self) -> str:
        names = [entry.name for entry in self._heads[:8]] + ["..."] * (len(self) > 8)
        return f"<Symbol {self.name}>" if self.name else f"<Symbol group [{', '.join(names)}]>"

    def __str__(self) -> str:
        return as_text(self)

    def __len__(self) -> int:
        return len(self._heads)

    def __iter__(self) -> Iterator[Self]:
        effects = self._effects()
        return (type(self)([entry], effects) for entry in self._heads)

    def __getitem__(self, index: int | str | slice) -> Self:
        """Picks outputs, by position or by name. To index a tensor, use `ops.slice` or `ops.gather`."""
        if isinstance(index, str):
            names = self.list_outputs()
            if (count := names.count(index)) != 1:
                hint = "" if count else did_you_mean(index, names)
                raise SymbolError(f"expected one output named {index!r}, found {count}{hint}")
            index = names.index(index)
        if not isinstance(index, slice) and not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"expected an index below {len(self)}, the number of outputs, got {index}")
        return type(self)(self._heads[index] if isinstance(index, slice) else [self._heads[index]], self._effects())

    def list_inputs(self, which: Literal["all", "read_only", "auxiliary"] = "all") -> list[str]:
        """The names of its variables, depth first. Running statistics and state are auxiliary."""
        nodes = self._nodes()
        names = dict.fromkeys(node.name for node in nodes if isinstance(node, Variable))
        if which not in ("all", "read_only", "auxiliary"):
            raise SymbolError(f"expected 'all', 'read_only' or 'auxiliary', got {which!r}")
        auxiliary = set() if which == "all" else auxiliary_names(nodes)
        return [name for name in names if (name in auxiliary) == (which == "auxiliary")]

    def list_arguments(self) -> list[str]:
        return self.list_inputs("read_only")

    def list_auxiliary_states(self) -> list[str]:
        return self.list_inputs("auxiliary")

    def list_outputs(self) -> list[str]:
        return [entry.name for entry in self._heads]

    def get_internals(self) -> Self:
        """A group of every variable and of every output of every op."""
        nodes = {node.name if isinstance(node, Variable) else node: node for node in self._nodes()}
        return type(self)(entry for node in nodes.values() for entry in node.entries())

    def get_children(self) -> Self | None:
        """A group of what its own ops read, or None if they read nothing."""
        nodes = dict.fromkeys([entry.node for entry in self._heads] or self._kept)
        children = [entry for node in nodes if isinstance(node, Operation) for entry in node.reads()]
        return type(self)(children) if children else None

    def copy(self) -> Self:
        """It shares no node with the original, so a change to one leaves the other alone."""
        return self._of(copied(self, self._nodes(), lambda _: None))

    __copy__ = copy

    def __deepcopy__(self, _: object) -> Self:
        return self.copy()

    def __call__(self, /, *args: Any, name: str | None = None, **kwargs: Any) -> Self:
        """A copy with these symbols in place of variables, by name or in the order of `list_inputs`. Others stay.

        A mapping may give the names. For a functor, they are the slots of its op.
        """
        if len(args) == 1 and isinstance(named := args[0], Mapping):
            args, kwargs = (), {**named, **kwargs}
        if isinstance(node := self._only_node(), Operation) and node.is_functor:
            return self._of(applied(node, args, kwargs, name))
        if args and kwargs:
            raise TypeError("give the symbols either by position or by keyword")
        nodes = self._nodes()
        names = dict.fromkeys(each.name for each in nodes if isinstance(each, Variable))
        if len(args) > len(names):
            raise SymbolError(f"expected at most {len(names)} symbols, one for each variable, got {len(args)}")
        entries, effects = dict[str, Entry](), list[Node]()
        for key, value in (kwargs or dict(zip(names, args, strict=False))).items():
            if key not in names:
                raise SymbolError(f"the symbol has no variable {key!r}{did_you_mean(key, names)}")
            graph = value if isinstance(value, Graph) else constant(value)
            entries[key] = single(graph, f"variable {key!r}")
            effects += graph._effects()
        twin = copied(self, nodes, lambda at: entries.get(at.node.name) if isinstance(at.node, Variable) else None)
        result = type(self)(twin._heads, (*twin._kept, *effects))
        if name:
            if not isinstance(self._only_node(), Operation):
                raise SymbolError("only the result of composing one op can be named")
            result.set_attr(name=scopes.node_name(name, ""))
        return result

    def compose(self, /, *args: Any, name: str | None = None, **kwargs: Any) -> None:
        """As calling it does, but the result takes this symbol's place. What was built on it stays as it is."""
        result = self(*args, name=name, **kwargs)
        self._heads, self._kept = result._heads, result._kept

    def add_control_deps(self, *others: Graph) -> Self:
        """Makes its op run after those of `others`, which thereby join its graph. Gives this symbol."""
        if not isinstance(node := self._node("a control dependency"), Operation):
            raise SymbolError(f"only an op can wait for others, and {node.name!r} is a variable")
        for other in others:
            node.after += (*(entry.node for entry in other._heads), *other._effects())
        return self

    def attr(self, key: str) -> Any:
        """An attribute or an annotation of its op or variable, or None."""
        node = self._node("attr")
        return node.name if key == "name" and key not in _attributes(node) else _attributes(node).get(key)

    def list_attr(self, recursive: bool = False) -> dict[str, Any]:
        """Its own attributes and annotations, or with `recursive` those of every node, keyed `node$key`."""
        if not recursive:
            return _attributes(self._node("list_attr"))
        return {f"{name}${key}": value for name, each in self.attr_dict().items() for key, value in each.items()}

    def attr_dict(self) -> dict[str, dict[str, Any]]:
        """The attributes and annotations of every node that has any, by its name."""
        found: dict[str, dict[str, Any]] = {}
        for node in self._nodes():
            if attributes := _attributes(node):
                found.setdefault(node.name, {}).update(attributes)
        return found

    def set_attr(self, /, **attributes: Any) -> Self:
        """Changes its op or variable, in every symbol that has it. What is no attribute of the op is an annotation."""
        node, name = self._node("set_attr"), attributes.pop("name", None)
        attributes = mxnet_rules.stored(attributes) if node.dialect == MXNET else attributes
        if isinstance(node, Operation):
            spec = spec_for(node)
            keys = _settable(node, attributes)
            attrs = node.attrs | {key: as_attribute(attributes.pop(key), key) for key in keys if key in attributes}
            scopes.checked_hints(attributes)
            layouts = {(spec.present(each), spec.count(each)) for each in (attrs, node.attrs) if spec}
            if len(layouts) > 1 and not node.is_functor:
                raise SymbolError(f"{node.type}: that would change its inputs or outputs, so build it anew")
            node.attrs = attrs
            if name and node.labels:
                node.labels, node.suffixes = (), output_suffixes(node, len(node.labels))
        node.name, node.hints = name or node.name, node.hints | scopes.checked_hints(attributes)
        return self
