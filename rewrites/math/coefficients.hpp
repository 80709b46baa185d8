// Written by coefficients.sollya, which says what each table approximates.
#pragma once

#include "rewrites/math/polynomial.hpp"

// clang-format off
// NOLINTBEGIN(modernize-use-std-numbers)
namespace fw::rewrites::math::tables {

inline constexpr Table ln2{
    {0x1.62e43p-1, -0x1.05c61p-29},
    {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56}};

inline constexpr Table log2_e{
    {0x1.715476p0, 0x1.4ae0cp-26},
    {0x1.71547652b82fep0, 0x1.777d0ffda0d24p-56}};

inline constexpr Table log2_cubic{
    {0x1.ec709ep-1, -0x1.e2fe02p-28},
    {0x1.ec709dc3a03fdp-1, 0x1.d27f05548af0cp-55}};

inline constexpr Table log10_2{
    {0x1.344134p-2, 0x1.09f7ap-26},
    {0x1.34413509f79fep-2, 0x1.e623e2566b02ep-55}};

inline constexpr Table half_pi{
    {0x1.921fb4p0, 0x1.4442dp-24, 0x1.84698ap-48},
    {0x1.921fb54442d18p0, 0x1.1a62633145c06p-54, 0x1.c1cd129024e09p-107}};

inline constexpr Table exp{
    {0x1p0, 0x1p-1, 0x1.5554aap-3, 0x1.5554f2p-5,
     0x1.122b36p-7, 0x1.6d4092p-10},
    {0x1p0, 0x1.000000000000ap-1, 0x1.5555555555521p-3, 0x1.55555555507a5p-5,
     0x1.111111111e268p-7, 0x1.6c16c18431697p-10, 0x1.a01a015d71359p-13, 0x1.a0199a2eaff32p-16,
     0x1.71deb49fdf563p-19, 0x1.28ad380c159adp-22, 0x1.ae3004123d2fcp-26}};

inline constexpr Table exp_short{
    {0x1.ffffeep-1, 0x1.fffda8p-2, 0x1.555d12p-3, 0x1.57439p-5,
     0x1.0eda96p-7},
    {0x1p0, 0x1.0000000000007p-1, 0x1.555555555554ep-3, 0x1.555555555167fp-5,
     0x1.11111111118ccp-7, 0x1.6c16c1814fcb8p-10, 0x1.a01a01a6c36cdp-13, 0x1.a019a142c090ap-16,
     0x1.71de088eb2d58p-19, 0x1.28a73608cc414p-22, 0x1.af4a4abec227fp-26}};

inline constexpr Table exp2{
    {0x1.62e43p-1, 0x1.ebfbdep-3, 0x1.c6af9p-5, 0x1.3b2bdep-7,
     0x1.5efe9p-10, 0x1.43071ap-13},
    {0x1.62e42fefa39efp-1, 0x1.ebfbdff82c59fp-3, 0x1.c6b08d704a14cp-5, 0x1.3b2ab6fba0cb7p-7,
     0x1.5d87fe78969dep-10, 0x1.4309130ce2d3ap-13, 0x1.ffcbfc9142ed6p-17, 0x1.62bfcbbc8fa7p-20,
     0x1.b524c4912eaa2p-24, 0x1.e6156d8de7dcbp-28, 0x1.ea05ce490436fp-32}};

inline constexpr Table expm1{
    {0x1p-1, 0x1.5554bp-3, 0x1.5554ep-5, 0x1.1227a4p-7,
     0x1.6d56ap-10},
    {0x1.0000000000004p-1, 0x1.555555555555cp-3, 0x1.55555555526d7p-5, 0x1.111111110e7cep-7,
     0x1.6c16c17df2851p-10, 0x1.a01a01b596e54p-13, 0x1.a019a9de7c039p-16, 0x1.71ddea71175b4p-19,
     0x1.289faefceb238p-22, 0x1.af7637d77d0ebp-26}};

inline constexpr Table sinh{
    {0x1.555556p-3, 0x1.110fa6p-7, 0x1.a31c0ep-13},
    {0x1.5555555555559p-3, 0x1.111111110f62ap-7, 0x1.a01a01b01e8dep-13, 0x1.71ddf7bb19dd3p-19,
     0x1.af5fd1e2238bep-26}};

inline constexpr Table cosh{
    {0x1p-1, 0x1.5555p-5, 0x1.6d3074p-10},
    {0x1.000000000000cp-1, 0x1.555555554fd69p-5, 0x1.6c16c1863976cp-10, 0x1.a019951b93436p-16,
     0x1.28b194d0d493ep-22}};

inline constexpr Table coth{
    {0x1.55555p-2, -0x1.6c0708p-6, 0x1.0ecp-9},
    {0x1.55555555554f7p-2, -0x1.6c16c16bdb0dfp-6, 0x1.1566ab5b64982p-9, -0x1.bbd6dcfb1651ap-13,
     0x1.666b91c5533e1p-16, -0x1.16968700f055dp-19}};

inline constexpr Table log{
    {0x1.55557ap-1, 0x1.995edep-2, 0x1.31df54p-2},
    {0x1.5555555555592p-1, 0x1.999999997ffdp-2, 0x1.24924941d180ap-2, 0x1.c71c522415b5dp-3,
     0x1.7466394d1e6bcp-3, 0x1.39a24d2088965p-3, 0x1.2eff991ec973p-3}};

inline constexpr Table log1p{
    {0x1.5555b4p-1, 0x1.992ab2p-2, 0x1.36eb1p-2},
    {0x1.5555555555776p-1, 0x1.99999998f0b7ep-2, 0x1.249249b2289dbp-2, 0x1.c71c01611cfa1p-3,
     0x1.7474e32147bf6p-3, 0x1.3852d15177be6p-3, 0x1.3abe43632847ap-3}};

inline constexpr Table softplus{
    {0x1.5555p-1, 0x1.99d29cp-2, 0x1.1eb3eep-2, 0x1.1f0318p-2},
    {0x1.5555555555535p-1, 0x1.99999999a0724p-2, 0x1.249249208ed8cp-2, 0x1.c71c741ac6ad5p-3,
     0x1.745cb448d09cep-3, 0x1.3b1dd46c8df4fp-3, 0x1.10682c1d6b64cp-3, 0x1.efd15b7ba8c62p-4,
     0x1.55d182b668816p-4, 0x1.5c591dece6e9ap-3}};

inline constexpr Table log2{
    {0x1.ec70e6p-1, 0x1.274508p-1, 0x1.ba96dcp-2},
    {0x1.ec709dc3a04b8p-1, 0x1.2776c50eda6bap-1, 0x1.a61762e502dd7p-2, 0x1.484af63391d4ap-2,
     0x1.0ca25daf5d10ap-2, 0x1.c43ece9532cbdp-3, 0x1.b75049bef0b14p-3}};

inline constexpr Table log2_quintic{
    {0x1.27770ep-1, 0x1.a5bc1cp-2, 0x1.59e908p-2},
    {0x1.2776c50ef9bfcp-1, 0x1.a61762a7aed3cp-2, 0x1.484b13d6bcf11p-2, 0x1.0c9a853120204p-2,
     0x1.c68eef6ed9b67p-3, 0x1.8a08b7d8424c8p-3, 0x1.591268ab75b91p-3, 0x1.613504c5ba43bp-3}};

inline constexpr Table sin{
    {-0x1.555544p-3, 0x1.1106c2p-7, -0x1.991afcp-13},
    {-0x1.5555555555548p-3, 0x1.111111110f717p-7, -0x1.a01a019be2e5ep-13, 0x1.71de354d33ec9p-19,
     -0x1.ae5e43683ebfbp-26, 0x1.5d887b6cdfdecp-33}};

inline constexpr Table cos{
    {-0x1.ffffb6p-2, 0x1.553ee6p-5, -0x1.645756p-10},
    {-0x1.fffffffffff9ap-2, 0x1.555555554f24cp-5, -0x1.6c16c16415876p-10, 0x1.a019f81af9372p-16,
     -0x1.27df4199e7f29p-22, 0x1.1b895cb1e685bp-29}};

inline constexpr Table cot{
    {-0x1.555542p-2, -0x1.6c29p-6, -0x1.12bd98p-9, -0x1.047676p-12},
    {-0x1.555555555556cp-2, -0x1.6c16c16c11211p-6, -0x1.1566abc3e91a4p-9, -0x1.bbd776a16a647p-13,
     -0x1.66a96eef2568dp-16, -0x1.227240fcca853p-19, -0x1.d8d1efcd31052p-23, -0x1.68d0055f9f0a4p-26,
     -0x1.abcca60c20791p-29}};

inline constexpr Table arcsin{
    {0x1.5555cap-5, 0x1.330176p-8, 0x1.74885ep-11, 0x1.8bcab2p-14,
     0x1.59b864p-15},
    {0x1.5555555555387p-5, 0x1.333333336f856p-8, 0x1.6db6db41d6c95p-11, 0x1.f1c72c6c2b0c6p-14,
     0x1.6e89ef987e226p-16, 0x1.1c6c25cbd87eap-18, 0x1.c6f8a6485cd2ap-21, 0x1.8ee39246602p-23,
     0x1.aabd4199b797cp-26, 0x1.40ab339488b57p-26, -0x1.0aea37d9cba53p-28, 0x1.05caaee2b1bb4p-29}};

inline constexpr Table arctan{
    {-0x1.555514p-2, 0x1.997ba6p-3, -0x1.225182p-3, 0x1.a0489p-4,
     -0x1.a4df38p-5},
    {-0x1.5555555555518p-2, 0x1.99999999914dfp-3, -0x1.249249217015bp-3, 0x1.c71c7096a0413p-4,
     -0x1.745cf550cf3d1p-4, 0x1.3b11456c7f374p-4, -0x1.10f368f257fddp-4, 0x1.dfed292472803p-5,
     -0x1.a3a7f9e2b3a88p-5, 0x1.571f61702e767p-5, -0x1.c1ff59a1573fcp-6, 0x1.4c2eeb0039f7cp-7}};

inline constexpr Table erf_pieces{
    {0x1p0, 0x1.f86faap-2, 0x1.a1551ap-1, 0x1.e812fcp-1,
     0x1.fbe61ep-1, 0x1.ff87b2p-1, 0x1.fff6dep-1, 0x1.ffff8cp-1,
     0x1.06ebaap-3, 0x1.cfc432p-1, 0x1.dfca04p-2, 0x1.3fda9ep-3,
     0x1.12d188p-5, 0x1.3044ccp-8, 0x1.b29382p-12, 0x1.883e9ap-16,
     -0x1.fd296cp-20, -0x1.b2cbb6p-2, -0x1.c1c864p-2, -0x1.c1cd76p-3,
     -0x1.01b9b2p-4, -0x1.6481a2p-7, -0x1.317234p-10, -0x1.37fa7p-14,
     -0x1.81191ap-2, -0x1.5a40a6p-3, 0x1.e3b8fap-4, 0x1.3b1bb8p-3,
     0x1.15063ap-4, 0x1.fa2552p-7, 0x1.0aa0f8p-9, 0x1.2ecc28p-13,
     -0x1.3a638cp-11, 0x1.70a792p-3, 0x1.7b807ep-4, -0x1.1e7f8ep-5,
     -0x1.61ad24p-5, -0x1.da7118p-7, -0x1.3b6586p-9, -0x1.8122bcp-13,
     0x1.db1cdp-4, 0x1.600a34p-6, -0x1.366b5ep-4, -0x1.b78ff2p-6,
     0x1.cc54fep-7, 0x1.27cebep-7, 0x1.fa1544p-10, 0x1.3d5aaep-13,
     -0x1.0c6bbap-7, -0x1.fc049p-5, 0x1.4271dep-7, 0x1.7f1cf8p-6,
     -0x1.cf6292p-13, -0x1.c7cd4ep-9, -0x1.f7eb92p-11, -0x1.35270ap-14,
     -0x1.24a9d2p-6, 0x1.273482p-6, 0x1.407466p-8, -0x1.86508ap-8,
     -0x1.fc8e46p-11, 0x1.4d9b3ep-11, 0x1.d5e30cp-13, 0x1.0e8cc2p-16},
    {}};

inline constexpr Table erfc{
    {0x1.dd2c8ep-3, -0x1.1df1a6p-2, 0x1.f7e21ep-5, 0x1.16e8cp-1,
     -0x1.9da8ep0, 0x1.804ef2p1, -0x1.10e11ap2, 0x1.2a4844p2,
     -0x1.058572p2, 0x1.c75f7ep1, 0x1.c23914p-1},
    {0x1.dd2c8b74febf6p-3, -0x1.1df1ad154a29bp-2, 0x1.f7f5df66fda39p-5, 0x1.16ecefcfa5f89p-1,
     -0x1.9ddb23c3e9971p0, 0x1.7fee004df7deap1, -0x1.0fb06dfe480f4p2, 0x1.3079edf9dfb67p2,
     -0x1.0962388300e8ap2, 0x1.49c67195579d6p1, -0x1.8d4a9e15625c3p-1, -0x1.a1de83e4994ecp-2,
     0x1.3be0b7e6e77b9p-1, -0x1.996a151df8a58p-3, -0x1.78a49e9f1566cp-3, 0x1.7fb2b8068f5e4p-3,
     0x1.4394af14c55ecp-6, -0x1.c026ba7688723p-4, 0x1.0dac0e1ab5353p-6, 0x1.ee36dac217648p-5,
     -0x1.0ca4ffc017066p-7, -0x1.d2faf9f91fbdap-6, -0x1.e971b234684fbp-8}};

inline constexpr Table gammaln_small{
    {-0x1.2788bep-1, 0x1.a516bp-1, -0x1.99c60cp-2, 0x1.106d6ep-2,
     -0x1.7b7f4ep-3, 0x1.b31dep-4, -0x1.109be6p-5},
    {-0x1.2788cfc6fb5bbp-1, 0x1.a51a66252b9f5p-1, -0x1.9a4d55bbd5c47p-2, 0x1.151322413c979p-2,
     -0x1.a8b9ae8a2ebe5p-3, 0x1.5b3fb3311609cp-3, -0x1.26f87563e687p-3, 0x1.00b94494aadf6p-3,
     -0x1.c492d06ebf7c6p-4, 0x1.8c1c2a4ba0b6p-4, -0x1.4a5a160e19844p-4, 0x1.e857e1472d94ap-5,
     -0x1.1f6a209b164e3p-5, 0x1.cbf408d9f4777p-7, -0x1.6bebfac0aaea7p-9}};

inline constexpr Table gammaln_medium{
    {0x1.2ec13cp1, 0x1.1f591p0, 0x1.6cbfccp-2, 0x1.6c5196p-4,
     0x1.2345a8p-6, 0x1.742d48p-9, 0x1.af8124p-12, 0x1.dc33c2p-15,
     0x1.56ec66p-18, 0x1.5f6f68p-22},
    {0x1.2ec13c9dd1861p1, 0x1.1f590ffd00758p0, 0x1.6cbfb2af785adp-2, 0x1.6c5182b456a32p-4,
     0x1.2346a376de389p-6, 0x1.7433fe9e8bf06p-9, 0x1.b014c99cb1d1ep-12, 0x1.dac26167904fdp-15,
     0x1.2a2e786c26b01p-18, 0x1.9e52fc1e8113ap-22, 0x1.c79decd10f1d2p-23, -0x1.c99c04422e7eap-27,
     -0x1.a67329622c27fp-27, 0x1.2af4a74ed75abp-28, 0x1.1d807b68e24b1p-31, -0x1.2c37ec3de84fcp-31,
     0x1.eeff04e2244bp-36, 0x1.c9dc27283e2ap-35, -0x1.00827ed25423cp-37, -0x1.0c3796448648dp-38,
     0x1.1e1d7478b70b7p-41, 0x1.7b98b3cf22385p-43}};

inline constexpr Table gammaln_large{
    {0x1.555546p-4, -0x1.6a1bfp-9},
    {0x1.55555555550b7p-4, -0x1.6c16c13d7a7d8p-9, 0x1.a018f9b028ef3p-11, -0x1.377a2f627ea18p-11,
     0x1.91c9cfe80f22fp-11}};

}  // namespace fw::rewrites::math::tables
// NOLINTEND(modernize-use-std-numbers)
// clang-format on
