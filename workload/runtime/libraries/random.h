// cuRAND's fills. The numbers have the distribution asked for and follow from the seed and the offset,
// but they are not cuRAND's own.
#include <cmath>

namespace stand_in {

enum { SEED, OFFSET };

template <int which> int set_generator(curandGenerator_t generator, unsigned long long value) {
  Handle *handle = find_handle(generator);
  if (!handle) return CURAND_STATUS_NOT_INITIALIZED;
  // A new seed starts its sequence anew.
  handle->settings[OFFSET] = 0;
  handle->settings[which] = value;
  return SUCCESS;
}

// SplitMix64
inline uint64_t mixed(uint64_t bits) {
  bits += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// In (0, 1], as cuRAND's are.
inline double uniform_from(uint64_t bits) { return ((bits >> 11) + 1) * 0x1p-53; }

inline double normal_from(uint64_t bits) {
  return std::sqrt(-2 * std::log(uniform_from(bits))) * std::cos(2 * M_PI * uniform_from(mixed(bits)));
}

// `cost` is that of one number, against moving one element.
template <class T, class Draw> int fill(curandGenerator_t generator, T *out, size_t count, int cost, Draw draw) {
  Handle *handle = find_handle(generator);
  if (!handle) return CURAND_STATUS_NOT_INITIALIZED;
  if (count > 0 && !out) return CURAND_STATUS_LAUNCH_FAILURE;
  if (!can_compute(WORK_PER_ELEMENT * cost * count)) return NOT_COMPUTED;
  uint64_t seed = mixed(handle->setting(SEED)), offset = handle->setting(OFFSET);
  for (size_t i = 0; i < count; i++) out[i] = draw(mixed(seed + (offset + i) * 0x9e3779b97f4a7c15));
  handle->settings[OFFSET] = offset + count;
  return SUCCESS;
}

template <class T> int random_bits(curandGenerator_t generator, T *out, size_t count) {
  return fill(generator, out, count, 1, [](uint64_t bits) { return T(bits); });
}

template <class T> int uniform(curandGenerator_t generator, T *out, size_t count) {
  return fill(generator, out, count, 1, uniform_from);
}

template <class T> int normal(curandGenerator_t generator, T *out, size_t count, T mean, T deviation) {
  return fill(generator, out, count, 8, [=](uint64_t bits) { return mean + deviation * normal_from(bits); });
}

template <class T> int log_normal(curandGenerator_t generator, T *out, size_t count, T mean, T deviation) {
  return fill(generator, out, count, 8, [=](uint64_t bits) { return std::exp(mean + deviation * normal_from(bits)); });
}

// By inversion, or for a large mean from the normal distribution that it nears.
inline int poisson(curandGenerator_t generator, unsigned *out, size_t count, double mean) {
  if (!(mean > 0)) return CURAND_STATUS_OUT_OF_RANGE;
  return fill(generator, out, count, 16, [=](uint64_t bits) {
    if (mean > 64) return unsigned(std::fmax(0, mean + std::sqrt(mean) * normal_from(bits) + 0.5));
    unsigned events = 0;
    double chance = std::exp(-mean);
    for (double left = uniform_from(bits) - chance; left > 0 && chance > 0; left -= chance) chance *= mean / ++events;
    return events;
  });
}

} // namespace stand_in
