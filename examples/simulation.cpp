// A simulation step in place: many springs, advanced by the semi-implicit Euler method.
#include <cmath>
#include <fusewise/fusewise.hpp>
#include <print>
#include <vector>

int main() {
  const fw::Kernel step = fw::compile(R"(
def step(position, velocity, stiffness, dt):
    new_velocity = velocity - stiffness * position * dt
    return position + new_velocity * dt, new_velocity
)");

  constexpr std::size_t spring_count = 10'000;
  std::vector<double> position(spring_count, 1.0);
  std::vector<double> velocity(spring_count, 0.0);
  std::vector<double> stiffness(spring_count);
  for (std::size_t index = 0; index < spring_count; ++index)
    stiffness[index] = 1 + static_cast<double>(index) / spring_count;

  // The outputs are the inputs, so a step makes one pass over memory and allocates no array.
  for (int iteration = 0; iteration < 1000; ++iteration)
    step.run({position, velocity, stiffness, 0.001}, {position, velocity});

  const double exact = std::cos(std::sqrt(stiffness.back()));
  std::println("after one second the stiffest spring is at {:.4f}; exactly, {:.4f}", position.back(), exact);
  return std::abs(position.back() - exact) < 1e-3 ? 0 : 1;
}
