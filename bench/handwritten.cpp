#include <immintrin.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>

#include "bench/baselines.hpp"

// With -ffast-math, GCC turns the math functions in these loops into calls to glibc's libmvec.
namespace fw::bench {
namespace {

using Index = std::int64_t;

template <class T>
const T* get_input(const Operands& operands, const std::string& name) {
  return operands.inputs.at(name).values<T>().data();
}

template <class T>
T* get_output(const Operands& operands, std::size_t index = 0) {
  return operands.outputs.at(index).values<T>().data();
}

/// Calls `element(i)` for each element of the first output.
template <class Element>
Baseline make_elementwise_baseline(const Operands& operands, Element element) {
  return make_range_baseline(operands.outputs[0].size(), [element](Index begin, Index end) {
    const Element local = element;  // a copy, so that no store can alias its pointers
#pragma omp simd
    for (Index i = begin; i < end; ++i) local(i);
  });
}

/// Calls `row(offset, width)` for each row of the first output.
template <class Row>
Baseline make_rowwise_baseline(const Operands& operands, Row row) {
  const Index width = operands.outputs[0].shape[1];
  return make_range_baseline(operands.outputs[0].shape[0], [row, width](Index begin, Index end) {
    const Row local = row;
    for (Index i = begin; i < end; ++i) local(i * width, width);
  });
}

/// Sums the results of `partial(begin, end)`, each a `std::array` of the first output's size, over all
/// ranges.
template <class Partial>
Baseline make_sum_baseline(const Operands& operands, Index count, Partial partial) {
  const std::span totals = operands.outputs[0].values<double>();
  const auto mutex = std::make_shared<std::mutex>();
  const Baseline add = make_range_baseline(count, [=](Index begin, Index end) {
    const auto sums = partial(begin, end);
    const std::scoped_lock lock(*mutex);
    for (std::size_t k = 0; k < sums.size(); ++k) totals[k] += sums[k];
  });
  return [=](bool threaded) {
    std::ranges::fill(totals, 0.0);
    add(threaded);
  };
}

Baseline make_axpby(const Operands& operands) {
  return make_elementwise_baseline(
      operands, [a = get_input<double>(operands, "a"), b = get_input<double>(operands, "b"),
                 out = get_output<double>(operands)](Index i) { out[i] = 2 * a[i] + 3 * b[i]; });
}

Baseline make_cubic(const Operands& operands) {
  return make_elementwise_baseline(
      operands, [x = get_input<double>(operands, "x"), out = get_output<double>(operands)](Index i) {
        out[i] = ((0.25 * x[i] + 0.75) * x[i] - 1.5) * x[i] - 2;
      });
}

Baseline make_row_filter(const Operands& operands) {
  const auto* price = get_input<double>(operands, "price");
  const auto* quantity = get_input<double>(operands, "qty");
  const auto* discount = get_input<double>(operands, "discount");
  const auto* day = get_input<std::int32_t>(operands, "day");
  auto* out = reinterpret_cast<std::uint8_t*>(get_output<bool>(operands));
  return make_elementwise_baseline(operands, [=](Index i) {
    const std::int32_t remainder = day[i] % 7;
    const bool is_weekday = (remainder < 0 ? remainder + 7 : remainder) < 5;
    out[i] = static_cast<int>(price[i] * quantity[i] > 500) & static_cast<int>(discount[i] >= 0.05) &
             static_cast<int>(is_weekday);
  });
}

Baseline make_black_scholes(const Operands& operands) {
  const auto* s = get_input<double>(operands, "s");
  const auto* k = get_input<double>(operands, "k");
  const auto* t = get_input<double>(operands, "t");
  const auto* v = get_input<double>(operands, "v");
  return make_elementwise_baseline(operands, [=, calls = get_output<double>(operands, 0),
                                              puts = get_output<double>(operands, 1)](Index i) {
    const double root = v[i] * std::sqrt(t[i]);
    const double d1 = (std::log(s[i] / k[i]) + (0.03 + 0.5 * v[i] * v[i]) * t[i]) / root;
    const double discounted_strike = k[i] * std::exp(-0.03 * t[i]);
    const double call = s[i] * 0.5 * (1 + std::erf(d1 * M_SQRT1_2)) -
                        discounted_strike * 0.5 * (1 + std::erf((d1 - root) * M_SQRT1_2));
    puts[i] = call - s[i] + discounted_strike;
    calls[i] = call;
  });
}

Baseline make_haversine(const Operands& operands) {
  const auto* lat1 = get_input<double>(operands, "lat1");
  const auto* lon1 = get_input<double>(operands, "lon1");
  const auto* lat2 = get_input<double>(operands, "lat2");
  const auto* lon2 = get_input<double>(operands, "lon2");
  return make_elementwise_baseline(operands, [=, out = get_output<double>(operands)](Index i) {
    const double sin_half_latitude = std::sin((lat2[i] - lat1[i]) / 2);
    const double sin_half_longitude = std::sin((lon2[i] - lon1[i]) / 2);
    out[i] =
        12742 *
        std::asin(std::sqrt(sin_half_latitude * sin_half_latitude +
                            std::cos(lat1[i]) * std::cos(lat2[i]) * sin_half_longitude * sin_half_longitude));
  });
}

Baseline make_bias_gelu(const Operands& operands) {
  return make_rowwise_baseline(
      operands, [x = get_input<float>(operands, "x"), bias = get_input<float>(operands, "bias"),
                 out = get_output<float>(operands)](Index row, Index width) {
#pragma omp simd
        for (Index j = 0; j < width; ++j) {
          const float y = x[row + j] + bias[j];
          out[row + j] = 0.5F * y * (1 + std::tanh(0.7978845608F * (y + 0.044715F * y * y * y)));
        }
      });
}

Baseline make_adam(const Operands& operands) {
  const auto* p = get_input<float>(operands, "p");
  const auto* g = get_input<float>(operands, "g");
  const auto* m = get_input<float>(operands, "m");
  const auto* v = get_input<float>(operands, "v");
  return make_elementwise_baseline(
      operands, [=, p2 = get_output<float>(operands, 0), m2 = get_output<float>(operands, 1),
                 v2 = get_output<float>(operands, 2)](Index i) {
        const float mean = 0.9F * m[i] + 0.1F * g[i];
        const float square = 0.999F * v[i] + 0.001F * g[i] * g[i];
        p2[i] = p[i] - 0.001F * mean / (std::sqrt(square) + 1e-8F);
        m2[i] = mean;
        v2[i] = square;
      });
}

Baseline make_srgb_gamma(const Operands& operands) {
  return make_elementwise_baseline(
      operands, [c = get_input<float>(operands, "c"), out = get_output<float>(operands)](Index i) {
        // A blend by arithmetic, since GCC would move the call into a branch and then not vectorise it.
        const float curve = 1.055F * std::pow(c[i], 0.41666666F) - 0.055F;
        const float is_dark = c[i] <= 0.0031308F ? 1 : 0;
        out[i] = curve + is_dark * (12.92F * c[i] - curve);
      });
}

Baseline make_ndvi(const Operands& operands) {
  const auto* red = get_input<std::uint16_t>(operands, "red");
  const auto* infrared = get_input<std::uint16_t>(operands, "nir");
  return make_elementwise_baseline(operands, [=, out = get_output<float>(operands)](Index i) {
    const float r = red[i];
    const float n = infrared[i];
    out[i] = r + n > 0 ? (n - r) / (n + r) : -1.0F;
  });
}

Baseline make_rgb_normalize(const Operands& operands) {
  constexpr Index period = 192;  // a multiple of both the pixel size and the vector size in bytes
  std::array<float, period> scale{};
  std::array<float, period> offset{};
  for (Index j = 0; j < period; ++j) {
    scale[j] = 1 / (255 * get_input<float>(operands, "spread")[j % 3]);
    offset[j] = -get_input<float>(operands, "centre")[j % 3] / get_input<float>(operands, "spread")[j % 3];
  }
  const Index size = operands.outputs[0].size();
  const auto* all_pixels = get_input<std::uint8_t>(operands, "pixels");
  return make_range_baseline((size + period - 1) / period,
                             [=, all_out = get_output<float>(operands)](Index begin, Index end) {
                               for (Index start = begin * period; start < end * period; start += period) {
                                 const std::uint8_t* pixels = all_pixels + start;
                                 float* out = all_out + start;
                                 const Index count = std::min(period, size - start);
#pragma omp simd
                                 for (Index j = 0; j < count; ++j)
                                   out[j] = static_cast<float>(pixels[j]) * scale[j] + offset[j];
                               }
                             });
}

/// Computes max(a + b.T, 0) on an 8 x 8 block of matrices with `side` columns.
void add_transposed_block(const float* a, const float* b, float* out, Index side) {
  for (Index half = 0; half < 8; half += 4) {
    const auto load_rows = [&](Index k) {
      return _mm256_loadu2_m128(b + (k + 4) * side + half, b + k * side + half);
    };
    const __m256 low01 = _mm256_unpacklo_ps(load_rows(0), load_rows(1));
    const __m256 low23 = _mm256_unpacklo_ps(load_rows(2), load_rows(3));
    const __m256 high01 = _mm256_unpackhi_ps(load_rows(0), load_rows(1));
    const __m256 high23 = _mm256_unpackhi_ps(load_rows(2), load_rows(3));
    const auto store_row = [&](Index k, __m256 column) {
      const Index row = (half + k) * side;
      _mm256_storeu_ps(out + row, _mm256_max_ps(_mm256_loadu_ps(a + row) + column, _mm256_setzero_ps()));
    };
    store_row(0, _mm256_shuffle_ps(low01, low23, 0x44));
    store_row(1, _mm256_shuffle_ps(low01, low23, 0xee));
    store_row(2, _mm256_shuffle_ps(high01, high23, 0x44));
    store_row(3, _mm256_shuffle_ps(high01, high23, 0xee));
  }
}

Baseline make_add_transposed(const Operands& operands) {
  constexpr Index tile_height = 64;
  constexpr Index tile_width = 256;
  const Index side = operands.outputs[0].shape[0];
  const auto* a = get_input<float>(operands, "a");
  const auto* b = get_input<float>(operands, "b");
  // The last block of a row or column overlaps the previous block. `side` is at least 8 in every benchmark.
  const auto process_tile = [=, out = get_output<float>(operands)](Index top, Index bottom, Index left) {
    for (Index row = top; row < bottom; row += 8) {
      for (Index column = left; column < std::min(side, left + tile_width); column += 8) {
        const Index i = std::min(row, side - 8);
        const Index j = std::min(column, side - 8);
        add_transposed_block(a + i * side + j, b + j * side + i, out + i * side + j, side);
      }
    }
  };
  return make_range_baseline((side + 7) / 8, [=](Index begin, Index end) {
    for (Index top = 8 * begin; top < 8 * end; top += tile_height) {
      for (Index left = 0; left < side; left += tile_width)
        process_tile(top, std::min(8 * end, top + tile_height), left);
    }
  });
}

Baseline make_jacobi(const Operands& operands) {
  return make_rowwise_baseline(operands, [u = get_input<double>(operands, "u"),
                                          out = get_output<double>(operands)](Index row, Index width) {
    const Index stride = width + 2;
    const double* centre = u + (row / width + 1) * stride + 1;
#pragma omp simd
    for (Index j = 0; j < width; ++j) {
      out[row + j] =
          0.2 * (centre[j] + centre[j - 1] + centre[j + 1] + centre[j + stride] + centre[j - stride]);
    }
  });
}

Baseline make_student_t_logp(const Operands& operands) {
  const auto* y = get_input<double>(operands, "y");
  const auto* mu = get_input<double>(operands, "mu");
  const auto* sigma = get_input<double>(operands, "sigma");
  return make_sum_baseline(operands, operands.inputs.at("y").size(), [=](Index begin, Index end) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index i = begin; i < end; ++i) {
      const double z = (y[i] - mu[i]) / sigma[i];
      sum += -2.5 * std::log1p(z * z / 4) - std::log(sigma[i]);
    }
    return std::array{sum};
  });
}

Baseline make_softmax(const Operands& operands) {
  return make_rowwise_baseline(operands, [all_x = get_input<float>(operands, "x"),
                                          all_out = get_output<float>(operands)](Index row, Index width) {
    const float* __restrict x = all_x + row;
    float* __restrict out = all_out + row;
    float row_max = x[0];
    for (Index j = 0; j < width; ++j) row_max = std::max(row_max, x[j]);
    float sum = 0;
    for (Index j = 0; j < width; ++j) {
      out[j] = std::exp(x[j] - row_max);
      sum += out[j];
    }
    const float scale = 1 / sum;
    for (Index j = 0; j < width; ++j) out[j] *= scale;
  });
}

Baseline make_layer_norm(const Operands& operands) {
  const auto* gain = get_input<float>(operands, "gain");
  const auto* bias = get_input<float>(operands, "bias");
  return make_rowwise_baseline(operands, [=, x = get_input<float>(operands, "x"),
                                          out = get_output<float>(operands)](Index row, Index width) {
    float sum = 0;
    float squares = 0;
    for (Index j = row; j < row + width; ++j) {
      sum += x[j];
      squares += x[j] * x[j];
    }
    const float mean = sum / static_cast<float>(width);
    const float scale = 1 / std::sqrt(squares / static_cast<float>(width) - mean * mean + 1e-5F);
#pragma omp simd
    for (Index j = 0; j < width; ++j) out[row + j] = (x[row + j] - mean) * scale * gain[j] + bias[j];
  });
}

Baseline make_column_error(const Operands& operands) {
  static constexpr Index width = 64;
  return make_sum_baseline(
      operands, operands.inputs.at("x").shape[0],
      [x = get_input<double>(operands, "x"), y = get_input<double>(operands, "y")](Index begin, Index end) {
        std::array<double, width> sums{};
        for (Index row = begin * width; row < end * width; row += width) {
#pragma omp simd
          for (Index j = 0; j < width; ++j) sums[j] += (x[row + j] - y[row + j]) * (x[row + j] - y[row + j]);
        }
        return sums;
      });
}

/// Newton's method on `block_size` elements at a time, until all of them converge.
void solve_kepler(const double* __restrict m, const double* __restrict eccentricity, double* __restrict e,
                  Index count) {
  constexpr Index block_size = 16;
  for (Index start = 0; start < count; start += block_size) {
    const Index length = std::min(block_size, count - start);
    std::copy_n(m + start, length, e + start);
    double max_step = 1;
    for (int iteration = 0; iteration < 50 && max_step > 1e-12; ++iteration) {
      // In one loop, GCC would merge the sine and the cosine into a call that it cannot vectorise.
      std::array<double, block_size> sines;
      for (Index j = 0; j < length; ++j) sines[j] = std::sin(e[start + j]);
      max_step = 0;
      for (Index i = start; i < start + length; ++i) {
        const double step =
            (e[i] - eccentricity[i] * sines[i - start] - m[i]) / (1 - eccentricity[i] * std::cos(e[i]));
        e[i] -= step;
        max_step = std::max(max_step, std::fabs(step));
      }
    }
  }
}

Baseline make_kepler(const Operands& operands) {
  return make_range_baseline(
      operands.outputs[0].size(),
      [m = get_input<double>(operands, "m"), eccentricity = get_input<double>(operands, "ecc"),
       out = get_output<double>(operands)](Index begin, Index end) {
        solve_kepler(m + begin, eccentricity + begin, out + begin, end - begin);
      });
}

const std::map<std::string, Baseline (*)(const Operands&)> baseline_factories{
    {"axpby", make_axpby},
    {"cubic", make_cubic},
    {"row_filter", make_row_filter},
    {"black_scholes", make_black_scholes},
    {"haversine", make_haversine},
    {"bias_gelu", make_bias_gelu},
    {"adam", make_adam},
    {"srgb_gamma", make_srgb_gamma},
    {"ndvi", make_ndvi},
    {"rgb_normalize", make_rgb_normalize},
    {"add_transposed", make_add_transposed},
    {"jacobi", make_jacobi},
    {"student_t_logp", make_student_t_logp},
    {"softmax", make_softmax},
    {"layer_norm", make_layer_norm},
    {"column_error", make_column_error},
    {"kepler", make_kepler},
};

}  // namespace

Baseline make_handwritten_baseline(const std::string& workload, const Operands& operands) {
  return baseline_factories.at(workload)(operands);
}

}  // namespace fw::bench
