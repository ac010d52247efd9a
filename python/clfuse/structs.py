"""The structs of include/clfuse, field for field. A test compares them with the compiler's."""

from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
    sizeof,
)
from typing import Any, ClassVar

MAX_RANK, MAX_RESULTS, MAX_ATTR_NUMBERS = 6, 3, 12
_Shape = c_int64 * MAX_RANK


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Sized(Structure):
    """One that starts with its own size."""

    _fields_: ClassVar[Any] = (("size", c_size_t),)

    def __init__(self, **fields: Any) -> None:
        super().__init__(size=sizeof(self), **fields)


class clf_error(Structure):
    _fields_ = (("status", c_int), ("message", c_char * 2044))


class clf_sync(Structure):
    _fields_ = (("wait_count", c_uint32), *_fields(POINTER(c_void_p), "wait done"))


class clf_device_info(Sized):
    _fields_ = (
        ("id", c_void_p),
        *_fields(c_char * 256, "name platform driver"),
        ("is_gpu", c_bool),
        ("compute_units", c_int),
        *_fields(c_uint64, "memory_bytes max_alloc"),
        *_fields(c_size_t, "max_image_width max_image_height max_work_group"),
    )


class clf_context_params(Sized):
    _fields_ = (
        ("device", c_char_p),
        ("queue", c_void_p),
        *_fields(c_int, "core math"),
        ("max_image", c_size_t),
        ("max_alloc", c_uint64),
        ("max_work_group", c_size_t),
        *_fields(c_char_p, "cache_dir shipped_cache_dir"),
        ("cache_bytes", c_uint64),
        ("templates_dir", c_char_p),
        ("profiling", c_bool),
        ("progress", c_void_p),
        ("user", c_void_p),
        ("target", c_char_p),
    )


class clf_context_stats(Sized):
    _fields_ = _fields(c_uint64, "compiled cached plans images largest_image largest_alloc")
    _fields_ += _fields(c_uint64, "live_bytes peak_bytes packed_bytes packings")


class clf_tensor_params(Sized):
    _fields_ = (
        ("rank", c_int),
        ("shape", _Shape),
        *_fields(c_int, "dtype layout storage"),
        ("constant", c_bool),
        ("memory", c_void_p),
        ("offset", c_int64),
        ("strides", POINTER(c_int64)),
        ("sizes", c_char_p),
        ("host", c_void_p),
        ("on_host", c_bool),
    )


class clf_tensor_info(Sized):
    _fields_ = (
        ("rank", c_int),
        *_fields(_Shape, "shape strides"),
        *_fields(c_int64, "offset count"),
        *_fields(c_int, "dtype storage"),
        ("tile_count", c_size_t),
        ("tile_elements", c_int64),
        ("image_width", c_size_t),
    )


class clf_attr(Structure):
    _fields_ = (
        *_fields(c_char_p, "name text"),
        ("count", c_size_t),
        ("numbers", c_double * MAX_ATTR_NUMBERS),
    )


class clf_op_params(Sized):
    _fields_ = (
        ("op", c_char_p),
        ("inputs", POINTER(c_int32)),
        ("input_count", c_size_t),
        ("attrs", POINTER(clf_attr)),
        ("attr_count", c_size_t),
        *_fields(c_int, "dtype layout storage"),
        ("names", c_char_p * MAX_RESULTS),
    )


class clf_operand(Structure):
    _fields_ = (("name", c_char_p), ("tensor", c_void_p), ("scalar", c_float))


class clf_expr(Structure):
    _fields_ = (("text", c_char_p), ("operands", POINTER(clf_operand)), ("operand_count", c_size_t))


class clf_map_params(Sized):
    _fields_ = (("y", c_void_p), ("expr", POINTER(clf_expr)), ("sync", POINTER(clf_sync)))


class clf_call_params(Sized):
    _fields_ = (
        ("op", c_char_p),
        ("inputs", POINTER(c_void_p)),
        ("input_count", c_size_t),
        ("results", c_void_p * MAX_RESULTS),
        ("attrs", POINTER(clf_attr)),
        ("attr_count", c_size_t),
        ("epilogue", POINTER(clf_expr)),
        ("sync", POINTER(clf_sync)),
    )


class clf_size(Structure):
    _fields_ = (("name", c_char_p), ("value", c_int64))


class clf_spec_params(Sized):
    _fields_ = _fields(c_char_p, "path text dtype layout math storage sizes")


class clf_spec_info(Sized):
    _fields_ = (
        ("name", c_char_p),
        ("graph", c_void_p),
        *_fields(c_size_t, "input_count output_count op_count"),
        ("math", c_int),
        *_fields(c_double, "flops bytes"),
    )


class clf_spec_value(Sized):
    _fields_ = (
        ("name", c_char_p),
        ("value", c_int32),
        ("rank", c_int),
        ("shape", _Shape),
        ("count", c_int64),
        ("dtype", c_int),
        ("constant", c_bool),
    )


class clf_plan_params(Sized):
    _fields_ = (
        *_fields(c_int, "math storage"),
        ("no_fuse", c_bool),
        ("max_memory", c_uint64),
        ("quick_start", c_bool),
    )


class clf_region_info(Sized):
    _fields_ = _fields(c_uint64, "passes regions device_bytes host_bytes rolling_passes")


class clf_launch_info(Sized):
    _fields_ = (
        *_fields(c_char_p, "kernel result source"),
        ("program", c_size_t),
        ("once", c_bool),
        *_fields(c_double, "flops bytes"),
        ("chain", c_size_t),
    )
