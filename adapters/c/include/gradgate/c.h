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

#include "dlpack/dlpack.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GRADGATE_C_VERSION 1

/* What a callback returns. Any other number is a failure too, and is shown in the report. */
enum {
  GRADGATE_OK = 0,
  GRADGATE_FAILED = 1,
  GRADGATE_UNSUPPORTED = 2 /* The layer cannot do this at all: what needs it is skipped. */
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
  GRADGATE_ANY_SHAPE = 32 /* Forward reads the shapes of its inputs, and fails for those it cannot take. */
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
};

/* Which layer to create. The same request must give the same values. */
typedef struct GradgateBuild {
  size_t struct_size;
  const void* data; /* GradgateCase.data. */
  uint64_t seed;    /* For initial values and example inputs. */
  size_t example;   /* Below GradgateCase.examples. */
  int32_t float64;  /* Compute in float64 if the layer can. One that cannot may ignore this. */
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
} GradgatePass;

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
  /* Calls reply->tensor, with the slot's name, for each slot that gets a gradient. Once for tied slots. */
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
} GradgatePlugin;

/* The one function that a plugin exports. */
#ifdef __GNUC__
__attribute__((visibility("default")))
#endif
const GradgatePlugin* gradgate_c_plugin(void);

/* Defines gradgate_c_plugin, given an engine's name (or NULL) and an array of GradgateCase. */
#define GRADGATE_C_PLUGIN(engine_name, case_array)                                      \
  const GradgatePlugin* gradgate_c_plugin(void) {                                       \
    static const GradgatePlugin plugin = {GRADGATE_C_VERSION,                           \
                                          sizeof(GradgatePlugin),                       \
                                          sizeof(GradgateCase),                         \
                                          (case_array),                                 \
                                          sizeof(case_array) / sizeof((case_array)[0]), \
                                          (engine_name)};                               \
    return &plugin;                                                                     \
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
