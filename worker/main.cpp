#include "worker/load.h"
#include "worker/serve.h"

int main() { return gradgate::serve({.load = gradgate::load_native}); }
