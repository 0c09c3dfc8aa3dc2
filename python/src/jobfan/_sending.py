"""Pickles for a worker, which keeps one copy of each class that it is sent."""

import functools

from ._identity import fingerprint, shape_of
from ._pickling import Cached, CloudPickler, Reduction, fill_class, fill_function, name_of, receive_class, travels_whole
from ._store import PROTOCOL, Writable


class Sender(CloudPickler):
    def reducer_override(self, obj: object) -> Reduction:
        reduction = super().reducer_override(obj)
        if not travels_whole(reduction) or isinstance(obj, Cached):
            return reduction
        make, args, state, _, _, fill = reduction
        if not isinstance(obj, type):
            return make, args, state, None, None, functools.partial(fill_function, fill)
        skeleton = name_of(obj), shape_of(obj), make, args
        return receive_class, skeleton, state, None, None, functools.partial(fill_class, fill, fingerprint(obj))


def send(value: object, file: Writable) -> None:
    Sender(file, PROTOCOL).dump(value)
