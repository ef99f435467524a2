/* A controller from `blockrun export`, as an FMI 3 co-simulation unit. model.h says which controller.
 *
 * A tick is due at the start time and after each period. It takes the inputs as they are when its event is handled,
 * or else when a step leaves its time. Until then, its outputs are worked out on a copy of the state.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fmi3Functions.h"
#include "model.h"

#define TIME 0 /* its value reference. Those of the inputs follow, then the outputs, and then the parameters */
#define FIRST_INPUT 1
#define ROUNDING (1e-4 * PERIOD) /* times that are closer than this are the same */

/* All that an FMU state holds. */
typedef struct {
    char token[sizeof TOKEN];
    MODEL(state) controller;
    double values[VARIABLES]; /* the outputs are those of the last tick */
    double start_time;
    int64_t ticks;
    int inputs_are_current; /* they have been given since the last step */
} State;

typedef struct {
    State state;
    /* The result of the coming tick, if `is_worked_out`. */
    MODEL(state) next;
    union {
        MODEL(outputs) named;
        MODEL(real) numbers[FIRST_PARAMETER - FIRST_OUTPUT];
    } outputs;
    int failed_block;
    int is_worked_out;
    fmi3Boolean uses_events;
    fmi3InstanceEnvironment environment;
    fmi3LogMessageCallback log;
} Instance;

static fmi3Status fail(const Instance *self, const char *message)
{
    if (self->log) self->log(self->environment, fmi3Error, "logStatusError", message);
    return fmi3Error;
}

static double next_tick_time(const State *state)
{
    return state->start_time + (double)state->ticks * PERIOD;
}

static int is_due(const State *state)
{
    return next_tick_time(state) <= state->values[TIME] + ROUNDING;
}

/* Work out the coming tick from the present inputs. Returns 0, or the number of the block that would fail. */
static int work_out(Instance *self)
{
    union {
        MODEL(inputs) named;
        MODEL(real) numbers[FIRST_OUTPUT];
    } inputs;
    if (self->is_worked_out) return self->failed_block;
    memset(&inputs, 0, sizeof inputs);
    for (int i = FIRST_INPUT; i < FIRST_OUTPUT; i++) inputs.numbers[i - FIRST_INPUT] = (MODEL(real))self->state.values[i];
    self->next = self->state.controller;
    self->failed_block = MODEL(step)(&self->next, &inputs.named, &self->outputs.named);
    self->is_worked_out = 1;
    return self->failed_block;
}

static fmi3Status tick(Instance *self)
{
    State *state = &self->state;
    if (work_out(self)) {
        char message[400];
        snprintf(message, sizeof message, "%.200s failed at %g s: a value is not finite, or its check has tripped.",
                 BLOCKS[self->failed_block - 1], next_tick_time(state));
        return fail(self, message);
    }
    state->controller = self->next;
    for (int i = FIRST_OUTPUT; i < FIRST_PARAMETER; i++) state->values[i] = self->outputs.numbers[i - FIRST_OUTPUT];
    state->ticks++;
    self->is_worked_out = 0;
    return fmi3OK;
}

/* ---- Starting and ending ---- */

const char *fmi3GetVersion(void)
{
    return fmi3Version;
}

fmi3Instance fmi3InstantiateCoSimulation(fmi3String name, fmi3String token, fmi3String resources, fmi3Boolean visible,
                                         fmi3Boolean logging, fmi3Boolean uses_events, fmi3Boolean may_return_early,
                                         const fmi3ValueReference intermediate[], size_t intermediates,
                                         fmi3InstanceEnvironment environment, fmi3LogMessageCallback log,
                                         fmi3IntermediateUpdateCallback update)
{
    Instance *self = (Instance *)calloc(1, sizeof(Instance));
    (void)name, (void)resources, (void)visible, (void)logging, (void)may_return_early;
    (void)intermediate, (void)intermediates, (void)update;
    if (!self) return NULL;
    self->uses_events = uses_events;
    self->environment = environment;
    self->log = log;
    if (!token || strcmp(token, TOKEN)) {
        fail(self, "This binary was not built for this modelDescription.xml.");
        free(self);
        return NULL;
    }
    fmi3Reset(self);
    return self;
}

void fmi3FreeInstance(fmi3Instance instance)
{
    free(instance);
}

/* Only errors are logged, and those always. */
fmi3Status fmi3SetDebugLogging(fmi3Instance instance, fmi3Boolean logging, size_t count, const fmi3String categories[])
{
    (void)instance, (void)logging, (void)count, (void)categories;
    return fmi3OK;
}

fmi3Status fmi3Reset(fmi3Instance instance)
{
    Instance *self = (Instance *)instance;
    State *state = &self->state;
    memset(state, 0, sizeof *state);
    memcpy(state->token, TOKEN, sizeof TOKEN);
    memcpy(state->values, START, sizeof START);
    MODEL(init)(&state->controller);
    state->inputs_are_current = 1;
    self->is_worked_out = 0;
    return fmi3OK;
}

fmi3Status fmi3EnterInitializationMode(fmi3Instance instance, fmi3Boolean has_tolerance, fmi3Float64 tolerance,
                                       fmi3Float64 start_time, fmi3Boolean has_stop_time, fmi3Float64 stop_time)
{
    State *state = &((Instance *)instance)->state;
    (void)has_tolerance, (void)tolerance, (void)has_stop_time, (void)stop_time;
    state->start_time = start_time;
    state->values[TIME] = start_time;
    return fmi3OK;
}

fmi3Status fmi3ExitInitializationMode(fmi3Instance instance)
{
    (void)instance;
    return fmi3OK;
}

fmi3Status fmi3Terminate(fmi3Instance instance)
{
    (void)instance;
    return fmi3OK;
}

/* ---- Variables ---- */

/* An output is that of a due tick as soon as that can be known. If the tick would fail, it holds until it does. */
fmi3Status fmi3GetFloat64(fmi3Instance instance, const fmi3ValueReference references[], size_t count,
                          fmi3Float64 values[], size_t value_count)
{
    Instance *self = (Instance *)instance;
    const State *state = &self->state;
    if (value_count != count) return fail(self, "Each variable has one value.");
    for (size_t i = 0; i < count; i++) {
        const fmi3ValueReference at = references[i];
        if (at >= VARIABLES) return fail(self, "There is no such variable.");
        const int is_output = at >= FIRST_OUTPUT && at < FIRST_PARAMETER;
        const int is_known = is_output && (state->inputs_are_current || !WAITS_FOR_INPUTS[at - FIRST_OUTPUT]);
        const int is_new = is_known && is_due(state) && !work_out(self);
        values[i] = is_new ? self->outputs.numbers[at - FIRST_OUTPUT] : state->values[at];
    }
    return fmi3OK;
}

fmi3Status fmi3SetFloat64(fmi3Instance instance, const fmi3ValueReference references[], size_t count,
                          const fmi3Float64 values[], size_t value_count)
{
    Instance *self = (Instance *)instance;
    State *state = &self->state;
    if (value_count != count) return fail(self, "Each variable has one value.");
    for (size_t i = 0; i < count; i++) {
        const fmi3ValueReference at = references[i];
        const int is_input = at >= FIRST_INPUT && at < FIRST_OUTPUT;
        if (!is_input && (at < FIRST_PARAMETER || at >= VARIABLES)) return fail(self, "That variable cannot be set.");
        const double before = state->values[at];
        state->values[at] = values[i];
        if (is_input) {
            state->inputs_are_current = 1;
        } else {
            const char *refusal = take_parameter(&state->controller, state->values, at);
            if (refusal) {
                state->values[at] = before;
                return fail(self, refusal);
            }
        }
        if (memcmp(&before, &values[i], sizeof before)) self->is_worked_out = 0;
    }
    return fmi3OK;
}

/* ---- Steps and events ---- */

fmi3Status fmi3DoStep(fmi3Instance instance, fmi3Float64 now, fmi3Float64 step, fmi3Boolean never_goes_back,
                      fmi3Boolean *has_event, fmi3Boolean *terminate, fmi3Boolean *is_early, fmi3Float64 *reached)
{
    Instance *self = (Instance *)instance;
    State *state = &self->state;
    const double end = now + step;
    (void)never_goes_back;
    *has_event = *terminate = *is_early = fmi3False;
    *reached = state->values[TIME];
    if (!(fabs(now - state->values[TIME]) <= ROUNDING)) return fail(self, "A step must start where the last one ended.");
    if (!(step > 0 && isfinite(step))) return fail(self, "A step must be longer than 0, and finite.");
    while (next_tick_time(state) < end - ROUNDING) {
        if (tick(self) != fmi3OK) return fmi3Error;
    }
    state->values[TIME] = *reached = end;
    state->inputs_are_current = 0;
    *has_event = self->uses_events && is_due(state);
    return fmi3OK;
}

fmi3Status fmi3EnterEventMode(fmi3Instance instance)
{
    ((Instance *)instance)->state.inputs_are_current = 1;
    return fmi3OK;
}

fmi3Status fmi3UpdateDiscreteStates(fmi3Instance instance, fmi3Boolean *again, fmi3Boolean *terminate,
                                    fmi3Boolean *nominals_changed, fmi3Boolean *states_changed,
                                    fmi3Boolean *has_next_event, fmi3Float64 *next_event_time)
{
    Instance *self = (Instance *)instance;
    const fmi3Status status = is_due(&self->state) ? tick(self) : fmi3OK;
    *again = *terminate = *nominals_changed = *states_changed = fmi3False;
    *has_next_event = fmi3True;
    *next_event_time = next_tick_time(&self->state);
    return status;
}

fmi3Status fmi3EnterStepMode(fmi3Instance instance)
{
    (void)instance;
    return fmi3OK;
}

/* ---- Saving the state ---- */

/* Copy a state, into the one that `saved` points to or else into a new one. */
static fmi3Status save(const Instance *self, const void *state, fmi3FMUState *saved)
{
    if (!*saved) *saved = malloc(sizeof(State));
    if (!*saved) return fail(self, "There is no memory for a state.");
    memcpy(*saved, state, sizeof(State));
    return fmi3OK;
}

fmi3Status fmi3GetFMUState(fmi3Instance instance, fmi3FMUState *saved)
{
    const Instance *self = (const Instance *)instance;
    return save(self, &self->state, saved);
}

fmi3Status fmi3SetFMUState(fmi3Instance instance, fmi3FMUState saved)
{
    Instance *self = (Instance *)instance;
    if (!saved) return fail(self, "There is no state to set.");
    memcpy(&self->state, saved, sizeof(State));
    self->is_worked_out = 0;
    return fmi3OK;
}

fmi3Status fmi3FreeFMUState(fmi3Instance instance, fmi3FMUState *saved)
{
    (void)instance;
    if (saved) {
        free(*saved);
        *saved = NULL;
    }
    return fmi3OK;
}

fmi3Status fmi3SerializedFMUStateSize(fmi3Instance instance, fmi3FMUState saved, size_t *size)
{
    (void)instance, (void)saved;
    *size = sizeof(State);
    return fmi3OK;
}

fmi3Status fmi3SerializeFMUState(fmi3Instance instance, fmi3FMUState saved, fmi3Byte bytes[], size_t size)
{
    if (!saved || size < sizeof(State)) return fail((Instance *)instance, "There is no state, or no room for it.");
    memcpy(bytes, saved, sizeof(State));
    return fmi3OK;
}

fmi3Status fmi3DeserializeFMUState(fmi3Instance instance, const fmi3Byte bytes[], size_t size, fmi3FMUState *saved)
{
    const Instance *self = (const Instance *)instance;
    if (size != sizeof(State) || memcmp(bytes, TOKEN, sizeof TOKEN)) return fail(self, "That is another FMU's state.");
    *saved = NULL; /* it is only a result here, so it may hold anything */
    return save(self, bytes, saved);
}
