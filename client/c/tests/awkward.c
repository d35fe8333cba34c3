/* A world of awkward names must give a header that compiles, with no warning, as C99 and as C++. */
#include "awkward/ambit.gen.h"

uint64_t use_awkward_names(const ambit_entity *e) {
    const awkward_func *f = awkward_as_func(e);
    awkward_tree tree = awkward_func_tree(f);
    bool glad =
        awkward_func_mood(f) == AWKWARD_MOOD_GLAD && tree.graft && tree.has_apples && tree.rings.value == tree.rings2.value;
    return glad && strcmp(e->map, AWKWARD_MAP_GO_TO) == 0 ? awkward_func_range(f) : awkward_func_forest(f).count;
}
