/* gradgate's C interface: lets `gradgate check libmine.so` check layers written in any language that can
 * export a C function. A plugin includes this header and links nothing.
 *
 * Compatibility: a plugin built against this header loads in every later gradgate. Structs only grow at their
 * end, and a field that is left zero always means "not offered", so fill them with designated initialisers.
 *
 * Tensors are in host memory, unless a case has to_host and to_device. Calls never overlap, but for to_host,
 * and several layers of one case may be alive at once.
 */
#ifndef GRADGATE_C_H
#define GRADGATE_C_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "dlpack/dlpack.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GRADGATE_C_VERSION 2

/* What a callback returns. Any other number is a failure too, and is shown in the report. */
enum {
  GRADGATE_OK = 0,
  GRADGATE_FAILED = 1,
  GRADGATE_UNSUPPORTED = 2 /* The engine cannot do this, here or at all: what needs it is not measured. */
};

/* The role of a slot. */
enum {
  GRADGATE_PARAMETER = 1, /* Trained: backward gives it a gradient. */
  GRADGATE_FROZEN = 2,    /* A parameter that is not trained. */
  GRADGATE_BUFFER = 3,    /* State that forward may update, such as a running mean. */
  GRADGATE_INPUT = 4,     /* A floating input: backward gives it a gradient. */
  GRADGATE_CONSTANT = 5   /* An input without a gradient, such as indices or a mask. */
};

/* What a case declares in GradgateCase.flags. */
enum {
  GRADGATE_HAS_MODES = 1,         /* GradgatePass.training matters. */
  GRADGATE_HONOURS_STRIDES = 2,   /* Inputs and upstream gradients may have any strides and byte offset. */
  GRADGATE_WRITES_INPUTS = 4,     /* Forward or backward is meant to overwrite its inputs. */
  GRADGATE_WRITES_PARAMETERS = 8, /* Forward is meant to change parameters. */
  GRADGATE_WRITES_UPSTREAM = 16,  /* Backward is meant to overwrite its upstream gradients. */
  GRADGATE_ANY_SHAPE = 32, /* Forward reads the shapes of its inputs, and fails for those it cannot take. */
  GRADGATE_ADDS_TO_INPUT_GRADIENTS = 64, /* Backward adds to GradgatePass.input_gradients. */
  GRADGATE_SKIPS_MISSING_GRADIENTS = 128 /* Update leaves alone a parameter whose gradient's data is NULL. */
};

/* How a callback answers; valid until it returns. These functions copy names, shapes and values at once. */
typedef struct GradgateReply GradgateReply;
struct GradgateReply {
  size_t struct_size;
  /* Lists a slot. gradgate reads and writes parameters and buffers in place, until the next callback on the
   * layer. Slots at one address with one shape are tied. The values of an input are its example. */
  void (*slot)(GradgateReply* reply, const char* name, int32_t role, DLTensor tensor);
  /* Hands over an output, a gradient or a flat vector. */
  void (*tensor)(GradgateReply* reply, const char* name, DLTensor tensor);
  /* Appends to a checkpoint. */
  void (*bytes)(GradgateReply* reply, const void* data, size_t size);
  /* Sets the message of a failure and returns `code`, for `return reply->fail(reply, code, "...");`. */
  int32_t (*fail)(GradgateReply* reply, int32_t code, const char* message);

  /* Fills a tensor on the host, of any type, with values from `low` to `high`. They depend only on the
   * name, and on the seed and the example that the layer was created with. */
  void (*draw)(GradgateReply* reply, const char* name, DLTensor tensor, double low, double high);
  /* In forward, hands over the result of one operator inside the layer, so that a failure can name it. */
  void (*intermediate)(GradgateReply* reply, const char* name, DLTensor tensor);
  /* Says that an operator has no kernel on this engine, and ran on the host. */
  void (*fallback)(GradgateReply* reply, const char* name);
  /* In GradgatePlugin.open, names the engine's device for reports. `driver` may be NULL. */
  void (*device)(GradgateReply* reply, const char* name, const char* driver);
};

/* The value that a sweep, an option or --set gives to a name. Will never grow. */
typedef struct GradgateSetting {
  const char* name;
  const char* text;
  double number; /* 0 if the text is no number. */
} GradgateSetting;

/* Which layer to create; valid until create returns. The same request must give the same values, on every
 * engine. */
typedef struct GradgateBuild {
  size_t struct_size;
  const void* data;                /* GradgateCase.data. */
  uint64_t seed;                   /* For initial values and example inputs. */
  size_t example;                  /* Below GradgateCase.examples. */
  int32_t float64;                 /* Compute in float64 if the layer can. One that cannot may ignore this. */
  size_t engine;                   /* An index into GradgatePlugin.engines. */
  const GradgateSetting* settings; /* One for each name that the case declares; see gradgate_setting. */
  size_t setting_count;
  /* For an optimiser that is no kernel: what it will train. Their data stays in place until destroy. */
  const DLTensor* parameters;
  size_t parameter_count;
} GradgateBuild;

typedef struct GradgatePass {
  size_t struct_size;
  /* Fresh copies of the input and constant slots, in the order listed. Backward gets those of its forward. */
  const DLTensor* inputs;
  size_t input_count;
  /* In backward, the gradient of each output, with that output's shape and type. */
  const DLTensor* upstream;
  size_t upstream_count;
  uint64_t seed;          /* For every random draw of this pass. */
  int32_t training;       /* 0 in evaluation mode. */
  int32_t needs_backward; /* 0 if no backward will follow this forward. */
  /* In backward, with GRADGATE_ADDS_TO_INPUT_GRADIENTS: the gradient that each of `inputs` has so far, dense
   * and on the host. Backward adds to it, in place if it likes, and hands over the sum. */
  const DLTensor* input_gradients;
  int32_t wants_intermediates; /* 0 if reply->intermediate would be ignored. */
} GradgatePass;

/* One step of an optimiser. Every tensor is float32 and on the host, and may have any rank from 0. */
typedef struct GradgateUpdate {
  size_t struct_size;
  const DLTensor* parameters; /* To be changed in place. */
  const DLTensor* gradients;  /* One for each. */
  size_t count;               /* 1 for a kernel. */
  const DLTensor* state;      /* For a kernel: one for each name of GradgateCase.state, changed in place. */
  int64_t step;               /* Counted from 1. */
  double learning_rate;       /* GradgateCase.learning_rate, or less in a warm-up. */
  uint64_t seed;              /* For every random draw of this step. */
} GradgateUpdate;

/* Will never grow. */
typedef struct GradgateKnownFailure {
  const char* contract;
  const char* reason;
} GradgateKnownFailure;

typedef struct GradgateCase {
  const char* name;
  const void* data; /* Yours; lets several cases share their callbacks. */

  /* Required. */
  int32_t (*create)(const GradgateBuild* build, void** layer, GradgateReply* reply);
  void (*destroy)(void* layer);
  /* Calls reply->slot for each slot. Called often, so it should compute nothing. */
  int32_t (*slots)(void* layer, GradgateReply* reply);
  /* Calls reply->tensor for each output. */
  int32_t (*forward)(void* layer, const GradgatePass* pass, GradgateReply* reply);
  /* Calls reply->tensor, with the slot's name, for each slot that gets a gradient. Once for tied slots.
   * NULL for an operator that has no backward. */
  int32_t (*backward)(void* layer, const GradgatePass* pass, GradgateReply* reply);

  /* Optional. With it, backward must add to the gradients of parameters; without, it must replace them. */
  int32_t (*zero_gradients)(void* layer, GradgateReply* reply);
  /* Optional. Does what your optimiser does after it has changed the named parameter or buffer. With it,
   * `cache` fails if the layer is stale afterwards. */
  int32_t (*updated)(void* layer, const char* slot, GradgateReply* reply);
  /* Optional. Drops whatever the layer has derived from its slots. */
  int32_t (*flush)(void* layer, GradgateReply* reply);
  /* Optional. The copy is released with destroy. */
  int32_t (*clone)(void* layer, void** copy, GradgateReply* reply);
  /* Optional, as a pair. save calls reply->bytes. */
  int32_t (*save)(void* layer, GradgateReply* reply);
  int32_t (*load)(void* layer, const void* data, size_t size, GradgateReply* reply);

  /* Each optional: the layer's own flat views, in the order of its slots. The getters call reply->tensor once
   * with a vector. `flat` is contiguous, and has the type of the first slot. */
  int32_t (*parameter_count)(void* layer, int64_t* count, GradgateReply* reply);
  int32_t (*flat_parameters)(void* layer, GradgateReply* reply);
  int32_t (*set_flat_parameters)(void* layer, const DLTensor* flat, GradgateReply* reply);
  int32_t (*flat_gradients)(void* layer, GradgateReply* reply);

  /* Optional declarations. */
  uint64_t flags;
  size_t examples;                            /* Sets of example inputs; 0 means 1. */
  const char* const* tags;                    /* Ends with NULL. */
  const char* surrogate;                      /* Why backward is not meant to be forward's derivative. */
  const GradgateKnownFailure* known_failures; /* Ends with {NULL, NULL}. */
  const char* declarations;                   /* A JSON object of further ones; see docs/c.md. */

  /* Optional, as a pair. With them, slots, outputs and gradients may be on a device, as DLTensor.device says.
   * Each copies a whole tensor, and has ended when it returns; `host` is dense and row-major. to_host is also
   * called from inside reply->tensor. An input that is listed on a device is copied to that place before each
   * forward, and passed there. Upstream gradients are on the host. */
  int32_t (*to_host)(void* layer, const DLTensor* tensor, void* host, GradgateReply* reply);
  int32_t (*to_device)(void* layer, const DLTensor* tensor, const void* host, GradgateReply* reply);

  /* Optional, with GRADGATE_ANY_SHAPE. As forward, on a chunk of the axis time. It goes on from the state
   * that the layer kept of its last step, or starts anew if `first` is 1. */
  int32_t (*step)(void* layer, const GradgatePass* pass, int32_t first, GradgateReply* reply);

  /* Optional: what the layer is meant to compute. As forward and backward, but pass->inputs holds every slot,
   * in the order listed and with tied ones once. Floating ones are float64. `layer` is a layer of this case,
   * for its settings. The second may be NULL. */
  int32_t (*reference_forward)(void* layer, const GradgatePass* pass, GradgateReply* reply);
  int32_t (*reference_backward)(void* layer, const GradgatePass* pass, GradgateReply* reply);

  /* In place of forward and backward, this makes the case an optimiser; see docs/optimisers.md. No other
   * callback is then required. Of them it may have create with destroy, save with load, and slots, which
   * lists its state as buffers with names such as "0.exp_avg" for parameter 0. */
  int32_t (*update)(void* optimizer, const GradgateUpdate* update, GradgateReply* reply);
  /* 0 if update does not read GradgateUpdate.learning_rate. A setting called "lr" takes its place. */
  double learning_rate;
  /* Names, and then NULL. With them update is a kernel: it is called for one parameter at a time, and
   * gradgate holds these tensors for it. They have the parameter's shape, and start at zero. */
  const char* const* state;
} GradgateCase;

/* It and all that it points to must last as long as the library is loaded. */
typedef struct GradgatePlugin {
  uint32_t version;   /* GRADGATE_C_VERSION. */
  size_t struct_size; /* sizeof(GradgatePlugin). */
  size_t case_size;   /* sizeof(GradgateCase). */
  const GradgateCase* cases;
  size_t case_count;
  /* The name of your engine in reports, or NULL for "reference". With one, `parity` compares your layers with
   * their own float64 builds. */
  const char* engine;

  /* The rest is optional. In place of `engine`, several names and then NULL. Each case runs on each, and the
   * first is the reference of the others unless the case names another. */
  const char* const* engines;
  /* Gets an engine ready and calls reply->device, or fails with why it is unavailable. Called once for each
   * engine in a process, before its first layer is created. */
  int32_t (*open)(size_t engine, GradgateReply* reply);
  /* The names of all your operators and layers, and then NULL. For --require-coverage. */
  const char* const* registry;
  /* Why the plugin could not list its cases. gradgate shows it and stops. */
  const char* error;
} GradgatePlugin;

/* The one function that a plugin exports. */
#ifdef __GNUC__
__attribute__((visibility("default")))
#endif
const GradgatePlugin* gradgate_c_plugin(void);

/* Defines gradgate_c_plugin, given an engine's name (or NULL) and an array of GradgateCase. */
#define GRADGATE_C_PLUGIN(engine_name, case_array) \
  GRADGATE_C_DEFINE(case_array, engine_name, NULL, NULL, NULL)

/* The same for several engines; see GradgatePlugin. `open` and `registry` may be NULL. */
#define GRADGATE_C_ENGINES(engine_names, open, registry, case_array) \
  GRADGATE_C_DEFINE(case_array, NULL, engine_names, open, registry)

#define GRADGATE_C_DEFINE(case_array, engine_name, engine_names, open, registry)        \
  const GradgatePlugin* gradgate_c_plugin(void) {                                       \
    static const GradgatePlugin plugin = {GRADGATE_C_VERSION,                           \
                                          sizeof(GradgatePlugin),                       \
                                          sizeof(GradgateCase),                         \
                                          (case_array),                                 \
                                          sizeof(case_array) / sizeof((case_array)[0]), \
                                          (engine_name),                                \
                                          (engine_names),                               \
                                          (open),                                       \
                                          (registry),                                   \
                                          NULL};                                        \
    return &plugin;                                                                     \
  }

/* The setting of this name, or NULL if the case declares none. */
static inline const GradgateSetting* gradgate_setting(const GradgateBuild* build, const char* name) {
  size_t i;
  for (i = 0; i < build->setting_count; ++i) {
    if (strcmp(build->settings[i].name, name) == 0) return &build->settings[i];
  }
  return NULL; /* NOLINT(modernize-use-nullptr): this is C. */
}

/* Describes a row-major array of floats (`bits` is 32) or doubles (64). */
static inline DLTensor gradgate_floats(void* data, uint8_t bits, int32_t rank, int64_t* shape) {
  /* NOLINTNEXTLINE(modernize-use-nullptr): this is C. */
  DLTensor tensor = {data, {kDLCPU, 0}, rank, {kDLFloat, bits, 1}, shape, NULL, 0};
  return tensor;
}

#ifdef __cplusplus
}
#endif

#endif
