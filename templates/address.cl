// Notes where a buffer lies on the device. With no book it does nothing, but the driver keeps the
// buffer until it has run. It has no markers, and is built as it stands.
kernel void address(global ulong *book, int page, global const char *buffer)
{
    if (book)
        book[page] = (ulong)buffer;
}
