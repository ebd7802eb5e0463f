# cython: language_level=3
# Each kind of Cython function, staying on its marked line.
from posix.unistd cimport sleep

ctypedef fused number:
    int
    double


def load_data():
    sleep(120)  # IN load_data


def sum_1d(values):
    sleep(121)  # IN sum_1d


cdef int released() nogil:
    return sleep(122) + 1  # IN released


def releases():
    with nogil:
        released()  # IN releases


cpdef int both():
    return sleep(123) + 1  # IN both


def scale(number factor):
    sleep(124)  # IN scale


def rows():
    yield sleep(125)  # IN rows


def nests():
    def inner():
        sleep(126)  # IN inner
    inner()  # IN nests


def formats():
    cdef double value = 0.1
    while True: repr(value)  # IN formats


cdef class Grid:
    cdef int fill(self):
        return sleep(127) + 1  # IN fill

    def draw(self):
        self.fill()  # IN draw

    @property
    def size(self):
        return sleep(128)  # IN size


nameless = lambda: sleep(129)  # IN nameless
