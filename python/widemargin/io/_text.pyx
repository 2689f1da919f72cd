# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# distutils: language = c++
"""Parse and format lines of LIBSVM text: some leading numbers, then index:value pairs.

Each call handles one block of lines. The caller loops, which bounds the memory and lets Ctrl-C in.
"""

from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_Resize
from libc.math cimport fabs, isfinite, signbit
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, strncmp
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector


cdef extern from *:
    """
    #include <charconv>

    // Both readers round correctly and ignore the locale. Python's is slower, but it tells
    // underflow from overflow, and some standard libraries lack the other.
    static const char* read_any_double(const char* text, const char* end, double* value) {
    #ifdef __cpp_lib_to_chars
        const auto result = std::from_chars(text, end, *value);
        if (result.ec == std::errc()) return result.ptr;
    #endif
        char* stop;
        *value = PyOS_string_to_double(text, &stop, nullptr);
        if (stop == text) PyErr_Clear();
        return stop;
    }

    enum { NUMBER_WIDTH = 24 };  // as in -2.2250738585072014e-308

    static char* write_integer(char* out, int64_t value) {
        return std::to_chars(out, out + NUMBER_WIDTH, value).ptr;
    }

    static char* write_double(char* out, double value, int digits) {
        char* const end = out + NUMBER_WIDTH;
        return digits ? std::to_chars(out, end, value, std::chars_format::general, digits).ptr
                      : std::to_chars(out, end, value).ptr;
    }
    """
    enum: NUMBER_WIDTH
    const char* read_any_double(const char* text, const char* end, double* value) noexcept
    char* write_integer(char* out, int64_t value) noexcept
    char* write_double(char* out, double value, int digits) noexcept


cdef enum:
    EXACT_DIGITS = 15  # every whole number this long is a double
    SHOWN_BYTES = 40  # of a bad field, in its error message

cdef double[EXACT_DIGITS + 1] POWERS_OF_TEN = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15
]


# The scans below need no bounds: a bytes object ends with a NUL, which stops each of them.

cdef inline bint is_digit(char c) noexcept:
    return c'0' <= c <= c'9'


cdef inline bint is_blank(char c) noexcept:
    return c == c' ' or c == c'\t' or c == c'\f' or c == c'\v'


cdef inline bint ends_line(const char* p, const char* end) noexcept:
    return p[0] == c'\n' or p[0] == c'\r' or p == end


cdef inline bint ends_row(const char* p, const char* end) noexcept:
    return ends_line(p, end) or p[0] == c'#'


cdef inline bint ends_field(const char* p, const char* end) noexcept:
    return is_blank(p[0]) or ends_row(p, end)


cdef inline const char* skip_blanks(const char* p) noexcept:
    while is_blank(p[0]):
        p += 1
    return p


cdef inline const char* skip_field(const char* p, const char* end) noexcept:
    while not ends_field(p, end):
        p += 1
    return p


cdef inline const char* skip_line(const char* p, const char* end) noexcept:
    while not ends_line(p, end):
        p += 1
    return p


cdef inline const char* read_number(const char* p, const char* end, double* value) noexcept:
    """Read a field that is one finite number. Return its end, or NULL if it is anything else."""
    cdef bint negative = p[0] == c'-'
    if negative or p[0] == c'+':
        p += 1
    cdef const char* start = p
    cdef int64_t whole = 0
    cdef int digits = 0, decimals = 0
    while is_digit(p[0]) and digits < EXACT_DIGITS:
        whole = 10 * whole + (p[0] - c'0')
        digits += 1
        p += 1
    if p[0] == c'.':
        p += 1
        while is_digit(p[0]) and digits + decimals < EXACT_DIGITS:
            whole = 10 * whole + (p[0] - c'0')
            decimals += 1
            p += 1
    if digits + decimals == 0:
        return NULL
    if ends_field(p, end):
        # Both operands are exact, so the quotient is correctly rounded (Clinger, 1990).
        value[0] = <double>whole / POWERS_OF_TEN[decimals] if decimals else <double>whole
    else:
        p = read_any_double(start, end, value)
        if not (ends_field(p, end) and isfinite(value[0])):
            return NULL
    if negative:
        value[0] = -value[0]
    return p


cdef str quote_field(const char* p, const char* end):
    cdef Py_ssize_t size = skip_field(p, end) - p
    shown = ascii(p[:min(size, SHOWN_BYTES)].decode("utf-8", "replace"))
    return shown + "..." if size > SHOWN_BYTES else shown


cdef int append(bytearray array, const void* items, Py_ssize_t size) except -1:
    cdef Py_ssize_t used = len(array)
    if size:
        PyByteArray_Resize(array, used + size)
        memcpy(PyByteArray_AS_STRING(array) + used, items, size)
    return 0


cdef class RowParser:
    """Collects the rows of successive blocks as the bytes of CSR arrays.

    A bytearray grows by reallocation and NumPy can wrap it, so the result is never held twice.
    """

    cdef readonly bytearray leading, data, indices, indptr
    cdef readonly int64_t width  # one more than the highest column so far
    cdef readonly int64_t line_number  # of the next line or, after an error, of the bad one
    cdef readonly bytes bad_line

    cdef Py_ssize_t n_leading
    cdef int64_t first_index, last_index
    cdef vector[double] block_leading, block_data
    cdef vector[int32_t] block_indices
    cdef vector[int64_t] block_indptr

    def __init__(self, n_leading, first_line, first_index, last_index):
        self.n_leading = n_leading
        self.line_number = first_line
        self.first_index = first_index
        self.last_index = last_index
        self.leading, self.data, self.indices = bytearray(), bytearray(), bytearray()
        self.indptr = bytearray(sizeof(int64_t))
        self.bad_line = b""

    def feed(self, bytes block not None):
        """Parse whole lines. A malformed one raises ValueError with the cause."""
        cdef const char* p = block
        cdef const char* end = p + len(block)
        cdef int64_t earlier_entries = len(self.data) // sizeof(double)
        try:
            while p < end:
                p = skip_blanks(p)
                if not ends_row(p, end):
                    p = self.read_pairs(self.read_leading(p, end), end)
                    self.block_indptr.push_back(earlier_entries + self.block_data.size())
                p = skip_line(p, end)
                if p < end:
                    p += 2 if p[0] == c'\r' and p[1] == c'\n' else 1
                self.line_number += 1
        except ValueError:
            self.bad_line = p[:skip_line(p, end) - p]
            raise
        append(self.leading, self.block_leading.data(), self.block_leading.size() * sizeof(double))
        append(self.data, self.block_data.data(), self.block_data.size() * sizeof(double))
        append(self.indices, self.block_indices.data(), self.block_indices.size() * sizeof(int32_t))
        append(self.indptr, self.block_indptr.data(), self.block_indptr.size() * sizeof(int64_t))
        self.block_leading.clear()
        self.block_data.clear()
        self.block_indices.clear()
        self.block_indptr.clear()

    cdef const char* read_leading(self, const char* p, const char* end) except NULL:
        cdef double value = 0
        cdef const char* stop
        cdef Py_ssize_t found
        for found in range(self.n_leading):
            stop = read_number(p, end, &value)
            if stop == NULL:
                raise ValueError(self.explain_leading(p, end, found))
            self.block_leading.push_back(value)
            p = skip_blanks(stop)
        if p[0] == c'q' and strncmp(p, b"qid:", 4) == 0:
            p = skip_blanks(skip_field(p, end))
        return p

    cdef str explain_leading(self, const char* p, const char* end, Py_ssize_t found):
        field = quote_field(p, end)
        if not ends_row(p, end) and ":" not in field:
            return f"the leading field {field} is not a finite number"
        if self.n_leading == 1:
            return f"the line starts with {field}: its label is missing"
        return f"expected {self.n_leading} numbers before the index:value pairs, found {found}"

    cdef const char* read_pairs(self, const char* p, const char* end) except NULL:
        cdef size_t row_start = self.block_data.size()
        cdef const char* field
        cdef int64_t index, previous = -1
        cdef double value = 0
        cdef bint increasing = True
        while not ends_row(p, end):
            field = p
            if p[0] == c'+' and is_digit(p[1]):
                p += 1
            index = 0
            while is_digit(p[0]) and index <= self.last_index:
                index = 10 * index + (p[0] - c'0')
                p += 1
            if p == field or p[0] != c':' or not self.first_index <= index <= self.last_index:
                raise ValueError(self.explain_index(field, end))
            p = read_number(skip_blanks(p + 1), end, &value)
            if p == NULL:
                raise ValueError(f"the value of {quote_field(field, end)} is not a finite number")
            increasing &= index > previous
            previous = index
            self.block_indices.push_back(<int32_t>(index - self.first_index))
            self.block_data.push_back(value)
            p = skip_blanks(p)
        if not increasing:
            self.sort_row(row_start)
        if previous >= 0:
            self.width = max(self.width, <int64_t>self.block_indices.back() + 1)
        return p

    cdef str explain_index(self, const char* p, const char* end):
        field = quote_field(p, end)
        if b":" not in p[:skip_field(p, end) - p]:
            return f"expected index:value, found {field}"
        return (
            f"the index of {field} is not a whole number "
            f"from {self.first_index} to {self.last_index}"
        )

    cdef int sort_row(self, size_t start) except -1:
        cdef vector[pair[int32_t, double]] row
        cdef size_t i
        for i in range(start, self.block_data.size()):
            row.push_back(pair[int32_t, double](self.block_indices[i], self.block_data[i]))
        sort(row.begin(), row.end())
        for i in range(row.size()):
            if i and row[i].first == row[i - 1].first:
                raise ValueError(f"index {row[i].first + self.first_index} is repeated")
            self.block_indices[start + i] = row[i].first
            self.block_data[start + i] = row[i].second
        return 0


cdef inline char* put(char* out, char c) noexcept:
    out[0] = c
    return out + 1


cdef inline char* write_number(char* out, double value, int digits) noexcept:
    """As printf's %.{digits}g or, if digits is 0, the shortest text that reads back the same."""
    cdef double limit = POWERS_OF_TEN[digits if 0 < digits < EXACT_DIGITS else EXACT_DIGITS]
    # Whole numbers take a quicker path, which also keeps a label of 100000 from becoming 1e+05.
    if fabs(value) < limit and value == <int64_t>value and (value != 0 or not signbit(value)):
        return write_integer(out, <int64_t>value)
    return write_double(out, value, digits)


def format_rows(
    const double[:, ::1] leading not None,
    const double[::1] data not None,
    const int64_t[::1] indices not None,
    const int64_t[::1] indptr not None,
    int leading_digits,
    int value_digits,
    bint trailing_space,
):
    """One line for each row of `leading` and of the CSR arrays."""
    cdef Py_ssize_t row, i, n_rows = leading.shape[0], n_leading = leading.shape[1]
    if not (0 <= leading_digits <= 17 and 0 <= value_digits <= 17):
        raise ValueError("a number has at most 17 significant digits")
    if indptr.shape[0] != n_rows + 1 or indices.shape[0] != data.shape[0]:
        raise ValueError("the sparse matrix's arrays disagree in length")
    for row in range(n_rows):
        if not 0 <= indptr[row] <= indptr[row + 1] <= data.shape[0]:
            raise ValueError("the sparse matrix's row pointers are out of order")

    cdef vector[char] text
    text.resize((n_rows * n_leading + 2 * data.shape[0]) * (NUMBER_WIDTH + 1) + n_rows + 1)
    cdef char* out = text.data()
    cdef char* line
    for row in range(n_rows):
        line = out
        for i in range(n_leading):
            out = put(write_number(out, leading[row, i], leading_digits), c' ')
        for i in range(indptr[row], indptr[row + 1]):
            out = put(write_integer(out, indices[i]), c':')
            out = put(write_number(out, data[i], value_digits), c' ')
        if out > line and not trailing_space:
            out -= 1
        out = put(out, c'\n')
    return text.data()[:out - text.data()]
