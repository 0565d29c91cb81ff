/* y = 2x, with a case for each way of leaving its tensors. With THREADED it keeps a thread, as OpenMP does.
 */
#include <gradgate/kernel.h>
#include <pthread.h>
#include <unistd.h>

enum { N = 13 };
static volatile float sink;

static void forward(void** values) {
  const float* x = values[0];
  for (int i = 0; i < N; ++i) ((float*)values[1])[i] = 2 * x[i];
}

static void backward(void** values, void** gradients) {
  (void)values;
  for (int i = 0; i < N; ++i) ((float*)gradients[0])[i] = 2 * ((float*)gradients[1])[i];
}

static void drops_a_read(void** values) {
  sink = ((float*)values[0])[N];
  forward(values);
}

static void uses_a_read(void** values) {
  forward(values);
  *(float*)values[1] += 0 * ((volatile float*)values[0])[N + 2];
}

static void reads_before(void** values) {
  sink = ((float*)values[0])[-1];
  forward(values);
}

static void writes_past_input(void** values) {
  ((float*)values[0])[N] = 0;
  forward(values);
}

static void writes_past_output(void** values) {
  ((volatile float*)values[1])[N] = 0;
  forward(values);
}

static void writes_past_upstream(void** values, void** gradients) {
  ((float*)gradients[1])[N + 1] = 1;
  backward(values, gradients);
}

#ifdef THREADED
static void* idle(void* nothing) {
  pause();
  return nothing;
}

__attribute__((constructor)) static void start_threads(void) {
  pthread_t thread;
  for (int i = 0; i < 2; ++i) pthread_create(&thread, NULL, idle, NULL);
}
#endif

#define KERNEL(id, ahead, back)                                                                    \
  static const GradgateKernel id##_kernel = {ahead,                                                \
                                             back,                                                 \
                                             {{.name = "x", .role = GRADGATE_INPUT, .shape = {N}}, \
                                              {.name = "y", .role = GRADGATE_OUTPUT, .shape = {N}}}}
KERNEL(healthy, forward, backward);
KERNEL(drops_a_read, drops_a_read, backward);
KERNEL(uses_a_read, uses_a_read, backward);
KERNEL(reads_before, reads_before, backward);
KERNEL(writes_past_input, writes_past_input, backward);
KERNEL(writes_past_output, writes_past_output, backward);
KERNEL(writes_past_upstream, forward, writes_past_upstream);

#define CASE(name) {GRADGATE_KERNEL(#name, &name##_kernel)}
static const GradgateCase cases[] = {
    CASE(healthy),           CASE(drops_a_read),       CASE(uses_a_read),         CASE(reads_before),
    CASE(writes_past_input), CASE(writes_past_output), CASE(writes_past_upstream)};
GRADGATE_C_PLUGIN(NULL, cases)
