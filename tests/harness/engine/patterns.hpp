#pragma once

#include <array>
#include <string_view>

// The grammar of generated formulas. In a pattern, `{x;y}` is a random choice, and `@safe;fallible@` is code
// that cannot fail and code that may. A `$` and a letter expand to the same text throughout one pattern:
//
//   a b  a variable              f g  a float variable        i j  an integer variable
//   k l  a variable or number    m    an integer of either    c d  a condition
//   h    a float32 or float64    q    integers from -7 to 7, whose sum is exact in any order
//   t    a 1-D lookup table      u    a 2-D lookup table      o    a variable from outside the block
//   v    the variable that the statement assigns
//   T    a dtype                 D    the dtype of the last variable       W  a dtype of its width
//
// and, for the shape of the variables so far:
//
//   A  axis-selecting arguments  K  the same with keepdims    x  an axis   p  colons for the axes before one
//   S  a subscript               Z  log2 of the size, rounded up
//
// No exact pattern exposes the sign or payload of a NaN, which the language leaves unspecified.
namespace fw::harness::patterns {

inline constexpr std::string_view literal =
    "{0;1;1;2;2;3;7;10;100;(-1);True;0.0;(-0.0);0.5;1.0;2.5;0.1;np.inf;np.nan}";

inline constexpr std::array conditions{
    "($a {<;<=;>;>=;==;!=} $k)",
    "($a {<;>} {$b;0;1})",
    "($a {<;>} {$b;0;1})",
    "(($i & {1;3}) == 0)",
    "({$a < $k;isnan($a);isfinite($a)} {and;or} {;not }$b > 0)",
    "($k < $a <= $l)",
};

inline constexpr std::array elementwise{
    "$a {+;-;*} $k",
    "$a {+;-;*} $b",
    "$k {+;-;*;/} $a",
    "$a * $k {+;-} $b",
    "($a {+;-} $b) {*;/} ($a + $k)",
    "$a {/;//;%} $k",
    "$i {//;%} $m",
    "{$i // ;$i % ;$i * }{1;2;3;7;10;64;100;(-1);(-7);0}",
    "{fmod;minimum;maximum;minimum;maximum;fmin;fmax;heaviside;nextafter}($a, $k)",
    "{-;abs;sign;square;reciprocal;sqrt;floor;ceil;trunc;rint;radians;nan_to_num}($a)",
    "$f ** {2;0.5;-1}",
    "$D($i) ** {0;1;2;3;5}",
    "$D($i) ** @($D($j) & 7);$D($j)@",
    "clip($a, $k, $l)",
    "round($a{;, 1;, -1})",
    "copysign($a, where($b != $b, 1, $b))",
    "$i {&;|;^;<<;>>} $m",
    "$i {<<;>>} {1;3;7;($j & 7)}",
    "{~;bitwise_count}($i)",
    "{gcd;lcm}($i, $m)",
    "$c",
    "{$c & $d;$c | ~$d;$c ^ $d;logical_xor($a, $b);isinf($a);isclose($a, $b)}",
    "where($c, $a, $k)",
    "where($a {<;<=;>;>=} $k, {$a, $k;$k, $a})",
    "where($a {<;<=;>;>=} 0, {$a, 0;0, $a})",
    "select([$c, $d], [$a, $b], $k)",
    "asarray($a if $c else $k)",  // strong, even if a constant condition selects a number
    "{$T($a);$a.astype(np.$T)}",
    "$T($a) {+;*} $T($b)",
    "where($a != $a, 0, $a).view(np.$W) + 0",
    "$t[@int64($i) % $t.shape[0];$i@]",
    "$t[int64($i) % $t.shape[0] - $t.shape[0]] + $k",
    "asarray($t[$i] if 0 <= $i < $t.shape[0] else $k)",
    "$a + {max($o);min($o);count_nonzero($o)}",
};

inline constexpr std::array structure{
    "$a[$S]",
    "$a[$S] {+;*} $k",
    "$a.T{; + $b; * 2}",
    "$a {+;-;*} $b.T",
    "$a {+;-} $b[$p::-1]",
    "$a[$p1:] {+;-} $b[$p:-1]",
    "$a[$p2:] + $a[$p1:-1] * 2 + $a[$p:-2]",
    "$a[$p:-1:2] {+;*} $a[$p1::2]",
    "$a[..., 0] * $a[..., -1] + $a[..., 1]",
    "$a[..., None] {+;*} $t[:{2;3;4;9}]",
    "stack([$a, $a {+;*} $k{;, -$a;, $a, $b}], axis={0;-1;-1;$x})",
    "$a {+;*} arange($a.shape[-1])",
    "$a + $T(arange({2, 2 + $a.shape[0];3 * $a.shape[0], 0, -3})){;[:, None]}",
    "$a * $a.shape[$x]",
    "$u[@(int64($t) % $u.shape[0]);int64($t)@[:{1;5;40}]]",
};

inline constexpr std::array reductions{
    "{min;max;min;max;nanmin;nanmax;any;all;count_nonzero}($a$A)",
    "{argmin;argmax}($a{;, axis=$x;, axis=$x, keepdims=True})",
    "{sum;sum;mean;nansum;nanmean}($q$A)",
    "{sum;prod}($i$A)",
    "$q.sum(axis=$x)",
    "prod($D(where($f < 0, -1, 1))$A)",
    "$a {-;/} {max;min}($a$K)",
    "$q {-;/} {sum;mean}($q$K)",
    "($a - min($a$K)) / (max($a$K) - min($a$K))",
    "max($q - mean($q$K)$K) * $b",
};

inline constexpr std::array programs{
    // Updates. NumPy range-checks an assigned scalar but not a 0-d array, and the oracle passes only arrays.
    "$a.copy()\n$v[$S] {=;=;+=;*=} {asarray($k);asarray($D($b)[$S]);$a[$S] * 2}",
    "$a.copy()\n$v[$p1:] = $v[$p:-1]{; + $a[$p1:]}",
    "$a.copy()\n$v[$p1:-1] = $v[$p2:] + $v[$p:-2]\n$v[$p{0;-1}] = {0;$v[$p1]}",
    "zeros_like($a)\n$v[$p{1:;1:-1;:2;::2}] = {1;asarray($k)}\n$v[$p{:1;-1;1::2}] = 3",
    "empty_like($a)\n$v[$p::2] = $a[$p::2]\n$v[$p1::2] = $D($b)[$p1::2] * 2",
    "$a.copy()\n$v{.T;[::-1];[1:]}[{0;-1;1:}] += 1",
    "$a.copy()\n$v[$c] {=;+=} {1;asarray($k);$a[$c];$D($b[$c] * 2)}",
    "$t.copy()\n$v[@int64($i) % len($t);$i@] = {1;asarray($a)}",
    "$a.copy()\n{add;maximum}($v, $D($b), out=$v{;, where=$c})",
    // Shapes.
    "{$a + ;$k * ;}roll($a, {1;-1;2;-5}, $x){; - roll($b, {1;-1}, {0;-1})}",
    "roll($a, {1;-3;(1, -1), (0, -1)}) {+;*} $b",
    "concatenate([$a, {$a * 2;$b;$a[:1], -$a}], {0;0;-1;$x}){; * $k;[1:]}",
    "pad($a, {1;1;2;(0, 3)}, \"{constant;edge;reflect;symmetric;wrap}\"){;[1:-1]; * 2;[$p2:]}",
    "($a {+;*} $k){.ravel();.T.ravel();.reshape(-1, {1;2;3});.reshape({2;4}, -1)}{; + 1}",
    "{repeat($a, {2;3}, $x);tile($a, {2;(2, 1)})}{; * $k}",
    "{tril;triu;diagonal;diagonal}($a {+;*} $b{;, 1;, -1})",
    "gradient($h, axis=$x){; * $b}",
    // Gathers.
    "$u[@int64($i) % len($u);$i@, int64($j) % $u.shape[1]]",
    "take($a, int64($t)[:{3;20}], $x, mode=\"{wrap;clip}\")",
    "searchsorted(arange({3;40}) * 3, $a{;, \"right\"})",
    "polyval($t[:4], $f)",
    // Scans.
    "{cumsum;cumsum;cumprod;np.maximum.accumulate;np.subtract.accumulate}($a {+;*} $k, {0;-1;$x}){; * 2; - "
    "$a}",
    "$a.copy()\nfor n$v in range(1, len($a)):\n    $v[n$v] = $v[n$v - 1] {* 0.5 +;-} $a[n$v]",
    // Time loops.
    "$a.copy()\nfor n$v in range({6;11}):\n    $v[$p1:] = $v[$p:-1]{; + $a[$p1:]}",
    "$a.copy()\nfor n$v in range({6;11}):\n    $v = maximum(roll($v, {1;-2}, $x), $a)",
    // Windows.
    "np.lib.stride_tricks.sliding_window_view($q, {2;3;5;14}, $x).{sum;max;min}(-1)",
    "{convolve;correlate}(int32($t), [1, -2, 3], \"{valid;same;full}\")",
    // Scatter.
    "bincount(int64($i).ravel() & {1;31}{;, minlength=40;, $q.ravel()})",
    "zeros(50, np.int32)\nnp.{add;maximum;subtract}.at($v, @int64($i) % 50;$i@, int32($q))",
    "histogram($f, {4;30}, (-3, 5))[0]",
    // Compaction.
    "{$a[$c];($a * 2)[$c] + 1;flatnonzero($c);compress($t > 0, $t)}",
    "{$q[$c].sum();count_nonzero($a[$c]);len($a[$c]) + int8(0)}",
    // Contractions.
    "matmul($q, arange($q.shape[-1]) % 2)",
    "einsum(\"...i,...i\", $q, sign($q))",
};

struct InexactPattern {
  std::string_view pattern;
  int ulps;
  std::string_view error_scale;
};

// The language's error bounds, plus 1 ULP for the reference.
inline constexpr std::array math{
    InexactPattern{"{exp;exp;exp2;expm1;sin;cos;tan;tanh;erf;arctan;sinh;cosh;arcsinh;cbrt;expit}($a)", 3},
    InexactPattern{"{exp;sin;cos;tanh}($f {+;*} $k)", 3},
    InexactPattern{"{log;log;log2;log10;log1p;arccosh}({$a;abs($f)})", 3},
    InexactPattern{"{arcsin;arccos;arctanh;logit}({$f;$f / 4})", 3},
    InexactPattern{"{arctan2;hypot;xlogy}($f, $k)", 3},
    InexactPattern{"{$f;abs($f);2;10.0} ** {$g;$g / 4}", 3},
    InexactPattern{"abs($f) ** {0.41666666;2.4;-1.1}", 3},
    InexactPattern{"$f ** {3;-2;1.5;-0.5;2.5}", 6},
    InexactPattern{"$f ** {8;-7;5.5}", 11},
    InexactPattern{"erfc($f)", 5},
    InexactPattern{"gammaln($f)", 5, "where($f < 0, 5, 0)"},
    InexactPattern{"$f ** count_nonzero($g > 1).astype(np.int8)", 3},
    InexactPattern{"{erfcx;ndtr;log_ndtr;gamma;trigamma;i0;i1}($f)", 9},
    InexactPattern{"{erfinv($f / 4);ndtri(abs($f) / 4);digamma(abs($f))}", 9},
    InexactPattern{"{j0;j1}($f)", 6, "where(abs($f) > 1, 6, 0)"},
    InexactPattern{"betaln(abs($f) + 1, 2.5)", 9, "where($f == $f, 18, 0)"},
    // The two terms cancel where the result is near 0.
    InexactPattern{"{logaddexp;logaddexp2}($f, $g)", 3, "clip(-3 * maximum($f, $g), 0, 6)"},
};

// The language allows (32 + log2 n) eps times the sum of magnitudes, and the reference needs log2 n more.
inline constexpr std::array sums{
    InexactPattern{"sum($h$A)", 0, "sum(abs(float64($h))$A) * (32 + 2 * $Z)"},
    InexactPattern{"sum($h * $h$A)", 0, "sum(float64($h * $h)$A) * (32 + 2 * $Z)"},
    InexactPattern{"var(float32($q)$A{;, ddof=1})", 2, "var(float64($q)$A) * 2 * (32 + 2 * $Z)"},
    InexactPattern{"std(float64($q)$A)", 2, "std(float64($q)$A) * (32 + 2 * $Z)"},
};

}  // namespace fw::harness::patterns
