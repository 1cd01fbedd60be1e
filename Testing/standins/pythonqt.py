"""PySide6 behind the rules of PythonQt, the binding that Slicer uses.

Code under test never holds a PySide6 object, only a `Wrapper`. Properties are attributes, unknown names and keyword
arguments are refused, signals connect by their C++ signature, enums are integers, and lists come back as tuples.
"""

import enum
import inspect
import sys
import types
from functools import cache

from PySide6 import QtCore, QtGui, QtWidgets


class Double:
    """Base of an imitated CTK or Slicer class. Beyond its Qt base class, only the names listed here are visible."""

    PROPERTIES: tuple[str, ...] = ()
    METHODS: tuple[str, ...] = ()
    SIGNALS: tuple[str, ...] = ()

    def emit_signal(self, signature, *arguments):
        assert signature in self.SIGNALS
        if not self.signalsBlocked():
            _deliver(self, signature, arguments)


class EnumValue(int):
    def __new__(cls, original):
        value = super().__new__(cls, original.value)
        value.original = original
        return value

    def __or__(self, other):
        return EnumValue(self.original | other.original)


def unwrap(value):
    if isinstance(value, Wrapper):
        return vars(value)["target"]
    if isinstance(value, WrapperClass):
        return value.target_class
    return value.original if isinstance(value, EnumValue) else value


def wrap(value):
    if isinstance(value, enum.Enum):
        return EnumValue(value)
    if isinstance(value, list):
        return tuple(map(wrap, value))
    if isinstance(value, Double | QtCore.QObject) or type(value).__module__.startswith("PySide6"):
        wrapper = object.__new__(wrapped_class(type(value)))
        vars(wrapper)["target"] = value
        return wrapper
    return value


def _qt_class(target_class):
    return next(base for base in target_class.__mro__ if base.__module__.startswith("PySide6"))


def _class_attribute(owner, target_class, name):
    """A method or an enum value of the Qt class, which PythonQt also offers without the enum's own name."""
    if name.startswith("_") or not (
        name in getattr(target_class, "METHODS", ()) or hasattr(_qt_class(target_class), name)
    ):
        raise AttributeError(f"{target_class.__name__} has no attribute named '{name}'")
    attribute = getattr(owner, "exec" if name == "exec_" else name)
    if isinstance(attribute, enum.Enum) or not callable(attribute):
        return wrap(attribute)
    return lambda *arguments: wrap(attribute(*map(unwrap, arguments)))


class WrapperClass(type):
    def __getattr__(cls, name):
        return _class_attribute(cls.target_class, cls.target_class, name)


class Wrapper(metaclass=WrapperClass):
    target_class = QtCore.QObject

    def __init__(self, *arguments, **keywords):
        if keywords:
            raise ValueError(f"PythonQt's constructors take no keyword arguments: {keywords}")
        vars(self)["target"] = self.target_class(*map(unwrap, arguments))

    def __eq__(self, other):
        return unwrap(self) is unwrap(other)

    def __hash__(self):
        return id(unwrap(self))

    def __getattr__(self, name):
        target = unwrap(self)
        if name in getattr(target, "PROPERTIES", ()):
            return wrap(getattr(target, name))
        if _qt_property(target, name):
            return wrap(target.property(name))
        if overloads := [signature for signature in _signals(target) if signature.startswith(name + "(")]:
            return BoundSignal(self, max(overloads, key=_argument_count))
        return _class_attribute(target, type(target), name)

    def __setattr__(self, name, value):
        target = unwrap(self)
        if name in getattr(target, "PROPERTIES", ()):
            setattr(target, name, unwrap(value))
        elif meta_property := _qt_property(target, name):
            if not meta_property.isWritable() or not target.setProperty(name, unwrap(value)):
                raise AttributeError(f"Property '{name}' of {type(target).__name__} does not accept {value!r}")
        elif "target_class" not in vars(type(self)):  # only Python subclasses take new attributes
            vars(self)[name] = value
        else:
            raise AttributeError(f"'{name}' does not exist on {type(target).__name__}")

    def connect(self, signature, slot):
        target = unwrap(self)
        if signature not in _signals(target):  # PythonQt would only return False, and the control would be dead
            raise ValueError(f"{type(target).__name__} has no signal {signature}")
        slots = vars(target).setdefault("connected_slots", {})
        if signature not in slots and signature not in getattr(target, "SIGNALS", ()):
            _listen(target, signature)
        slots.setdefault(signature, []).append(slot)
        return True

    def disconnect(self, signature, slot):
        vars(unwrap(self))["connected_slots"][signature].remove(slot)
        return True


class BoundSignal:
    def __init__(self, wrapper, signature):
        self.connect = lambda slot: wrapper.connect(signature, slot)
        self.disconnect = lambda slot: wrapper.disconnect(signature, slot)


@cache
def wrapped_class(target_class):
    return WrapperClass(target_class.__name__, (Wrapper,), {"target_class": target_class})


def _qt_property(target, name):
    if not isinstance(target, QtCore.QObject):
        return None
    meta_object = _qt_class(type(target)).staticMetaObject
    index = meta_object.indexOfProperty(name)
    return meta_object.property(index) if index >= 0 else None


def _signals(target):
    return getattr(target, "SIGNALS", ()) + _qt_signals(_qt_class(type(target)))


@cache
def _qt_signals(qt_class):
    if not issubclass(qt_class, QtCore.QObject):
        return ()
    methods = map(qt_class.staticMetaObject.method, range(qt_class.staticMetaObject.methodCount()))
    return tuple(m.methodSignature().data().decode() for m in methods if m.methodType() == QtCore.QMetaMethod.Signal)


def _argument_count(signature):
    return 0 if signature.endswith("()") else signature.count(",") + 1


def _listen(target, signature):
    receivers = (  # PySide6 picks the overload by the receiver's number of arguments
        lambda: _deliver(target, signature, ()),
        lambda first: _deliver(target, signature, (first,)),
        lambda first, second: _deliver(target, signature, (first, second)),
    )
    getattr(target, signature.partition("(")[0]).connect(receivers[_argument_count(signature)])


def _deliver(target, signature, arguments):
    """A slot gets as many arguments as it declares, and its exception is printed and swallowed."""
    for slot in list(vars(target).get("connected_slots", {}).get(signature, ())):
        count = len(arguments)
        if inspect.isroutine(slot) and not (spec := inspect.getfullargspec(slot)).varargs:
            count = len(spec.args) - inspect.ismethod(slot)
        try:
            slot(*map(wrap, arguments[:count]))
        except Exception:
            sys.excepthook(*sys.exc_info())


def qt_module():
    """What `import qt` gives."""

    def find_class(name):
        for package in (QtCore, QtGui, QtWidgets):
            if name.startswith("Q") and hasattr(package, name):
                return wrapped_class(getattr(package, name))
        raise AttributeError(f"module 'qt' has no attribute '{name}'")

    module = types.ModuleType("qt")
    module.__getattr__ = find_class
    return module
