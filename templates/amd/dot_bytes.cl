// Adds the products of four signed bytes. The directives with a space are for the driver's compiler.
#constants // None.
INLINE int dot_bytes4(uint a, uint b, int sum)
{
# if defined(__GFX11__) || defined(__GFX12__)
    return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
# else
    return __builtin_amdgcn_sdot4(a, b, sum, false);
# endif
}
