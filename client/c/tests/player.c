/* Plays the lines that the judge of the conformance cases gives it. */
#include "play.h"

int main(void) {
    for (json_t *line; (line = json_loadf(stdin, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, NULL)) != NULL;) {
        json_t *said = play(line);
        if (json_dumpf(said, stdout, JSON_COMPACT) != 0 || putchar('\n') == EOF || fflush(stdout) != 0) return 1;
        json_decref(said);
        json_decref(line);
    }
    stop_playing();
    return 0;
}
