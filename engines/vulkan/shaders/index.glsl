// Operand 2 holds indices into an axis whose size and stride are arguments.z and arguments.w.

// Finds the distance along that axis; or, for an index out of range, reports to the host and returns false.
bool select(uint at, out uint along) {
  uint64_t index = uint64_t(integer2(at));
  along = uint(index) * arguments.w;
  if (index < uint64_t(arguments.z)) return true;
  atomicMax(words3[0], arguments.z);
  return false;
}
