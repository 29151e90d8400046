// What nvcc gives every file and clang does not.
#pragma once

#include <assert.h>
#include <time.h>

// Templates, so that a program's own `min` and `max` win.
template <class A, class B>
__host__ auto min(A a, B b) -> decltype(a + b) { return b < a ? b : a; }
template <class A, class B>
__host__ auto max(A a, B b) -> decltype(a + b) { return a < b ? b : a; }
