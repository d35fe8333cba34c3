/* cmocka, with the headers that it needs before it. */
#ifndef UNIT_H
#define UNIT_H

#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

static inline void each_file(const char *pattern, void (*test)(const char *path)) {
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) test(found.gl_pathv[i]);
    globfree(&found);
}

#endif
