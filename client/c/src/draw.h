/* What is drawn. All of it is in the map's coordinates, as on the authority, so nothing changes when the origin moves. On a
 * looping map a position may be any image of its place, and two are brought to one side of the seam before they meet. */
#ifndef AMBIT_DRAW_H
#define AMBIT_DRAW_H

#include "client.h"

/* A timeline that is off runs up to a twentieth faster or slower, which the eye does not catch. */
#define SLEW (1.0 / 20)

enum { MAX_SAMPLES = 32, MIN_HORIZON_MS = 500 /* The gap between background states, if a world does not set their rate. */ };

/* The stretch of a timeline that the present frame covers, by the gateway's clock. */
typedef struct span {
    double last_ms, now_ms;
} span;

typedef struct kind {
    blob *type;
    ambit_model model; /* Its step is NULL if the type is only interpolated. */
} kind;

typedef struct scene {
    buf kinds;
    buf drawables, cargo; /* Of pointers to entities, which they hold. */
    uint64_t corrections;
    span server; /* Follows the gateway's clock, and paces the inputs. */
    span view;   /* The past in which other entities are shown. */
    double local_ms, length_ms, tick_ms;
    /* A state that arrives at local time t was taken at about t + lead, give or take the jitter. Measuring that directly
     * makes the view independent of how well the gateway's clock is known. */
    double lead_ms, jitter_ms, newest_move_ms;
    double ping_at_ms, ping_delay_ms;
    bool started, measured;
} scene;

typedef struct sample {
    double taken_ms;
    ambit_point at;
} sample;

/* What is left of a jump that is being spread over some time. */
typedef struct slack {
    ambit_point by;
    double for_ms;
} slack;

typedef enum mode { LATEST, INTERPOLATED, EXTRAPOLATED, PREDICTED } mode;

typedef struct drawable {
    ambit_point raw, shown; /* Where its mode puts it, and that plus the slack. */
    slack slack;
    mode mode;
    bool jumped;  /* The change since the last frame must not be smoothed. */
    bool revised; /* News may have changed where the last frame should have shown it. */
    bool has_come, is_drawn, is_leaving, destroyed, has_gone;
    size_t index, kind;
    double arrives_ms, leaves_ms;
    struct predictor *predictor;
    /* How often its states come, the time between the last two, and how much further in the past that puts it. */
    double interval_ms, gap_ms, lag_ms;
    size_t count;
    sample samples[MAX_SAMPLES]; /* Oldest first. */
} drawable;

/* draw.c */
/* Keeps a correction from showing as a jump. hindsight is where the last frame would have put the entity, had it known. */
void amb_absorb(entity *e, ambit_point hindsight);
ambit_point amb_drawn_in_map(const entity *e);

/* follow.c shows an entity that is not predicted, from the states that have arrived. */
void amb_restart_following(entity *e);
void amb_add_sample(entity *e);
void amb_follow(entity *e);

/* predict.c runs an owned entity ahead of the authority. */
bool amb_start_predicting(entity *e);
void amb_stop_predicting(entity *e);
/* Takes news of the entity. If it has been placed, its position counts for more than its state. */
void amb_note_report(entity *e, bool placed);
void amb_forget_inputs(entity *e);
void amb_run_predictor(entity *e);
/* Keeps a predicted passenger on its parent, although the one is drawn in the future and the other in the past. */
ambit_point amb_carry(const entity *e, ambit_point at);

#endif
