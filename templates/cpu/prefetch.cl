// PoCL ignores OpenCL's prefetch. The directives with a space are for the driver's compiler.
#constants USES_EXTENSIONS // Whether Clang's own may be used.

INLINE void prefetch_address(size_t address)
{
#if USES_EXTENSIONS
# if defined(__has_builtin) && (defined(__x86_64__) || defined(__aarch64__))
# if __has_builtin(__builtin_prefetch)
    __builtin_prefetch((const void *)address);
# endif
# endif
#endif
}
