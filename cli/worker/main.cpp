#include "cli/worker/load.h"
#include "cli/worker/serve.h"

int main() { return gradgate::serve({.load = gradgate::load_native}); }
