// Written by special_coefficients.py, which defines what each table approximates.
#pragma once

#include "rewrites/math/polynomial.hpp"

// clang-format off
// NOLINTBEGIN(modernize-use-std-numbers)
namespace fw::rewrites::math::tables {

inline constexpr Table inverse_pi{
    {0x1.45f306p-2, 0x1.b9391p-27},
    {0x1.45f306dc9c883p-2, -0x1.6b01ec5417056p-56}};

inline constexpr Table digamma_root{
    {0x1.762d86p0, 0x1.ab5f2p-27},
    {0x1.762d86356be3fp0, 0x1.b86a722197829p-54}};

inline constexpr Table digamma_inverse_root{
    {0x1.5e4b18p-1, 0x1.0ad60ep-29},
    {0x1.5e4b1810ad60ep-1, -0x1.87b98f5e9d49fp-55}};

inline constexpr Table sin_pi{
    {-0x1.a51a4cp0, 0x1.9f9698p-1, -0x1.85bf1ap-3, 0x1.904b6ep-6},
    {-0x1.a51a6625307d1p0, 0x1.9f9cb402bc2bp-1, -0x1.86a8e471fe34fp-3, 0x1.ac6805c6ca651p-6,
     -0x1.3381681a8c0fbp-9, 0x1.374634af0ba84p-13, -0x1.d3c65dee251a6p-18, 0x1.05527e765b4d3p-22}};

inline constexpr Table reciprocal_gamma{
    {0x1.06eba8p-2, -0x1.311552p-1, 0x1.1b7d6ap-3, 0x1.2c7ce2p-4, -0x1.6eeb9ap-5, 0x1.570552p-8,
     0x1.69e496p-9, -0x1.217d8ap-10},
    {0x1.06eba8214db69p-2, -0x1.31154fd358bedp-1, 0x1.1b7d4b0cc3a75p-3, 0x1.2c7a64373a3f8p-4,
     -0x1.6edf0f607b1e1p-5, 0x1.5894327e9cb8ep-8, 0x1.633745913225bp-9, -0x1.34fd58e33b74ap-10,
     0x1.1d180f7a2d5d1p-13, 0x1.136784455dfa8p-15, -0x1.f5b0a2ff7d6adp-17, 0x1.19805cda09f74p-19,
     0x1.ffff1c01ef236p-24, -0x1.849ca10ac9bd3p-24}};

inline constexpr Table stirling{
    {0x1.52a9bap-4, -0x1.4270ap-9, -0x1.fcc48p-10, 0x1.a6e896p-11, -0x1.c02f96p-17, -0x1.c2f50cp-13,
     0x1.0d79bcp-13},
    {0x1.52a9b923ea648p-4, -0x1.4270940294d7bp-9, -0x1.fcab37b664cb5p-10, 0x1.a6a723367935dp-11,
     -0x1.52cf46c4c3cdep-16, -0x1.adc49a07f6bcbp-13, 0x1.55e6dff87478fp-13, -0x1.caee56e62f5dap-15,
     -0x1.f74805a9a985dp-16, 0x1.17358f18bc782p-14, -0x1.0122368f94f41p-14, 0x1.065a2f2a8a1fbp-15,
     0x1.4f494617457aap-18, -0x1.0f17e4d43f33dp-15, 0x1.8ecc28fabb328p-15, -0x1.d76f961258a73p-15,
     0x1.3e024a1c0a5a6p-15, 0x1.049b90fb5acfbp-15, -0x1.5872c9d0a5a3fp-14, 0x1.7beeb0a2be90bp-15}};

inline constexpr Table digamma_small{
    {0x1.ebe94cp0, 0x1.9188acp-3, -0x1.996426p-6, 0x1.324a82p-8, -0x1.0dc9bap-10, 0x1.05064ep-12,
     -0x1.0772b2p-14, 0x1.f1ea92p-17, -0x1.196a3ep-18, 0x1.026456p-19, -0x1.04589ep-21},
    {0x1.ebe94bf6566edp0, 0x1.9188a38bd1dbep-3, -0x1.99642bd3330eep-6, 0x1.32543d6690a6ep-8,
     -0x1.0dc80cd56c08ap-10, 0x1.036ca343df873p-12, -0x1.07169d4639bcdp-14, 0x1.1425aaa182ffp-16,
     -0x1.28af62edfc63p-18, 0x1.43fa3dcd7fd15p-20, -0x1.65ec02f00f388p-22, 0x1.8ec0abde01e7ap-24,
     -0x1.becdc1b3e1552p-26, 0x1.f776d61140a1p-28, -0x1.1e688735fc389p-29, 0x1.42d7b94c7ab55p-31,
     -0x1.58582691b36e7p-33, 0x1.9641c3dd881bcp-35, -0x1.3c8b09a356f8p-36, 0x1.40c7704ba060cp-38,
     0x1.92198fcdd6e99p-43, 0x1.05e21b1a6f967p-44, -0x1.363b10ced1fd7p-42, 0x1.393e9ccf7649cp-44}};

inline constexpr Table digamma_large{
    {0x1.555454p-4, -0x1.0f8004p-7, 0x1.a70106p-9},
    {0x1.5555555554e45p-4, -0x1.1111110a9fd0ap-7, 0x1.0410386571032p-8, -0x1.110e139bac9bdp-8,
     0x1.efdc1201c7abbp-8, -0x1.5417e1cbe4ef8p-6, 0x1.33ce52b83f886p-4, -0x1.3054f3793a268p-2,
     0x1.079ec5e56658ap0, -0x1.3dbae743417a7p1, 0x1.77030a3af3b49p1}};

inline constexpr Table trigamma{
    {0x1.28d332p1, 0x1.39b354p2, 0x1.2eb47p3, 0x1.0d5d7p4, 0x1.c22a94p4, 0x1.66d11p5, 0x1.10f1dp6,
     0x1.b24e18p6, 0x1.971ebep7, 0x1.faa5bap7},
    {0x1.28d3312983e99p1, 0x1.39b362da2162cp2, 0x1.2eb56be223c47p3, 0x1.0d58613e7b081p4,
     0x1.c1c65be1790e2p4, 0x1.679a97dd941b4p5, 0x1.17a0afd5bed07p6, 0x1.aa3c02ebb5e2ep6,
     0x1.3fa4d4ef97428p7, 0x1.d9802b2580627p7, 0x1.5b48c52855c1p8, 0x1.f91cb8baf387fp8, 0x1.6cd58e0e44088p9,
     0x1.05da4b68c7da3p10, 0x1.752e8bc75f84ep10, 0x1.0accb12017dbap11, 0x1.840e28a1b6f21p11,
     0x1.06f0753202437p12, 0x1.28fecac642834p12, 0x1.fe51c69158fd5p12, 0x1.477ae9728433ap14,
     0x1.74885288d2083p14}};

inline constexpr Table erfcx{
    {0x1.dd2c8cp-3, -0x1.7d8f1ap-1, 0x1.8d4ec8p0, -0x1.4793cep1, 0x1.c03994p1, -0x1.003e76p2, 0x1.e1a9cap1,
     -0x1.62d55ap1, 0x1.64038p0, -0x1.6e1a58p-3, -0x1.7df942p-2, 0x1.e486a2p-3},
    {0x1.dd2c8b74febf8p-3, -0x1.7d8f1c452473fp-1, 0x1.8d4ecb405c536p0, -0x1.47938f4c731ffp1,
     0x1.c0398cb6f629fp1, -0x1.00428c8fe692p2, 0x1.e1a95641c1d12p1, -0x1.625ed0995a6c4p1,
     0x1.63f260b268054p0, -0x1.a2bedd0a005e2p-3, -0x1.77d67910e5c24p-2, 0x1.4dcd93cf19e6p-2,
     -0x1.1ec6290713964p-5, -0x1.09f06a0f46c4ep-3, 0x1.3671eef4af1a3p-4, 0x1.2212efa6e8395p-5,
     -0x1.a414a065487efp-5, -0x1.4be75b8aeee95p-8, 0x1.d71edbf51745p-6, -0x1.cb672b72d2392p-10,
     -0x1.be378a55895a2p-7, 0x1.5c34d2561b3dp-10, 0x1.005ea0ff2c743p-8}};

inline constexpr Table normal_tail{
    {0x1.fe0976p-4, -0x1.dd20ecp-2, 0x1.09e994p0, -0x1.d1dff4p0, 0x1.559286p1, -0x1.aa2482p1, 0x1.c2a374p1,
     -0x1.8c8ecap1, 0x1.12c724p1, -0x1.dcf30cp-1, -0x1.d1e75ep-6, 0x1.b2f356p-3},
    {0x1.fe097687da836p-4, -0x1.dd2100562e332p-2, 0x1.09e99b7899762p0, -0x1.d1ddddbb2068ep0,
     0x1.559068f172598p1, -0x1.aa424ecc71067p1, 0x1.c2e3f7e14e19cp1, -0x1.8b3cdd7894b62p1,
     0x1.0fcdc92f74832p1, -0x1.f67776c2a12c6p-1, 0x1.738a7de6c41eap-4, 0x1.2e6e2f50e8bcdp-2,
     -0x1.e99a0ef4ea191p-3, 0x1.87473c9ddc524p-6, 0x1.7c7d82edd2e75p-4, -0x1.d42291b6936f9p-5,
     -0x1.4c6bfbd3cd90bp-6, 0x1.2b60cefcdd025p-5, -0x1.3c7f471a44999p-10, -0x1.2f725e096759cp-6,
     0x1.13c1826765c67p-8, 0x1.f08924dde3df7p-8, -0x1.03e42d78db89ap-9, -0x1.ca41be90de25dp-10}};

inline constexpr Table inverse_erf{
    {0x1.f75726p-3, -0x1.69dec2p-10, -0x1.7cc8bep-10, 0x1.aedfacp-13, -0x1.cf58d8p-19, -0x1.9de006p-19,
     0x1.d6d126p-22, 0x1.9e548ap-29, -0x1.fdf66cp-28, 0x1.6d429cp-31},
    {0x1.f7572654c901p-3, -0x1.69df13faf5c5ep-10, -0x1.7cc83828acf87p-10, 0x1.aee2b1a593f56p-13,
     -0x1.d1541cf0f5f0ap-19, -0x1.9dd047d5a0c3ap-19, 0x1.ddde5ccc5b966p-22, 0x1.c43ad8cc4d497p-30,
     -0x1.2227de2f2ddbbp-27, 0x1.10d020f1c6465p-30, 0x1.5ae36cdb199fbp-35, -0x1.9f89f3abccacep-36,
     0x1.272c3460efa44p-39, 0x1.c3892be055f8cp-43, -0x1.23b1679185835p-44, 0x1.1cb090ab2428ep-48,
     0x1.ca4904d1d3a29p-51, -0x1.91af6e59a69ffp-53, 0x1.24d0af4d19948p-58, 0x1.bc821f92684bbp-59,
     -0x1.8288108956ca2p-62, -0x1.b8c51409b22c5p-66, 0x1.501e6fd84e1p-68}};

inline constexpr Table inverse_erf_tail{
    {0x1.ba7afap4, 0x1.24a98ep1, 0x1.a6505ap1, 0x1.2fdcaep2, 0x1.b2fb8cp2, 0x1.35fecp3, 0x1.b8810ep3,
     0x1.385e3ep4, 0x1.280718p3, 0x1.990bf2p-1, 0x1.29b5aep0, 0x1.a65c72p0, 0x1.2a2a7ep1, 0x1.a49a1p1,
     0x1.28c55ep2, 0x1.a30f2p2, -0x1.8b94ccp0, -0x1.b3caaep-4, -0x1.835e96p-3, -0x1.19c3fp-2, -0x1.905dap-2,
     -0x1.1a5e9cp-1, -0x1.8dca26p-1, -0x1.185a72p0, 0x1.083b8ep-1, 0x1.128874p-6, 0x1.e8454p-5,
     0x1.734c16p-4, 0x1.0b0d24p-3, 0x1.79eab4p-3, 0x1.0a2ebap-2, 0x1.76df02p-2, -0x1.b8f54ap-3,
     0x1.0795d2p-9, -0x1.6e435ep-6, -0x1.2f3aa2p-5, -0x1.bb0cbap-5, -0x1.3bfa1cp-4, -0x1.bcf072p-4,
     -0x1.3a2df2p-3, 0x1.97c4a4p-4, -0x1.18fb1ap-9, 0x1.170fa2p-7, 0x1.128f0ep-6, 0x1.97b79ep-6,
     0x1.23706cp-5, 0x1.9b656ap-5, 0x1.21b6d4p-4, -0x1.99f47cp-5, 0x0p0, -0x1.4d2172p-9, -0x1.133ea8p-7,
     -0x1.9ec9fcp-7, -0x1.175cecp-6, -0x1.97c752p-6, -0x1.0a14bap-5, 0x1.03646cp-5, 0x0p0, -0x1.12e23p-10,
     0x1.40403ap-8, 0x1.f5c2ccp-8, 0x1.6f8026p-7, 0x1.059554p-6, 0x1.6f631cp-6, -0x1.1482d4p-6, 0x0p0,
     0x1.e96f48p-10, -0x1.175bcep-9, -0x1.d4308ep-9, -0x1.e30edp-8, -0x1.2b68b2p-7, -0x1.1db062p-6},
    {0x1.ba7af9df1a179p4, 0x1.24a98e2365831p1, 0x1.a65059e80981fp1, 0x1.2fdcadae08fecp2,
     0x1.b2fb8b911726bp2, 0x1.35fec050c2f54p3, 0x1.b8810e0e9812ep3, 0x1.385e3eb333b1fp4,
     0x1.28071bb3a3791p3, 0x1.990bb03e164ecp-1, 0x1.29b5a985ceb82p0, 0x1.a65c744634edcp0,
     0x1.2a2a80332eafdp1, 0x1.a49a14a09e571p1, 0x1.28c561bd50d01p2, 0x1.a30f245a5506ep2,
     -0x1.8b9485762112ep0, -0x1.b39b6a663057ap-4, -0x1.835e0edad5d38p-3, -0x1.19c2fc77f9455p-2,
     -0x1.905c5dc4c859bp-2, -0x1.1a5fc44353ad8p-1, -0x1.8dca7ca880c58p-1, -0x1.185ce1272485ap0,
     0x1.0830f24b65a63p-1, 0x1.0c1222a062b13p-6, 0x1.e85f4cd125c9fp-5, 0x1.7342f29736cadp-4,
     0x1.0b050b2099f46p-3, 0x1.79dca2a0ed681p-3, 0x1.0a240748ee9d6p-2, 0x1.76d14b2aae40cp-2,
     -0x1.b8fda505b05edp-3, 0x1.dae84cd701a6ap-9, -0x1.6ea23570411a2p-6, -0x1.2f995e0439291p-5,
     -0x1.bb84a882a7267p-5, -0x1.3b64a09365e33p-4, -0x1.bcb2543ae1ca2p-4, -0x1.3905b14037111p-3,
     0x1.9c24bc1114406p-4, -0x1.5fe633a52dbabp-8, 0x1.11a877600f10dp-7, 0x1.14bc36f05f6b3p-6,
     0x1.9b73122b67028p-6, 0x1.266d8794ded29p-5, 0x1.9fce20ea83c3ap-5, 0x1.24ad61c709763p-4,
     -0x1.9ca3196779e41p-5, 0x1.7e528cfa511acp-9, -0x1.333b1b8c0bdeep-9, -0x1.0d486bd170b81p-7,
     -0x1.98257ee0fd85fp-7, -0x1.262c190487559p-6, -0x1.a0543ef6a072fp-6, -0x1.251e36e9237f4p-5,
     0x1.b0c0db5d0cd27p-6, -0x1.c0b8a3b1d47f9p-11, -0x1.f6962ebbac643p-13, 0x1.119c2cb732015p-8,
     0x1.a779aa091ddcep-8, 0x1.33a5693ea1643p-7, 0x1.b4817d3081ff7p-7, 0x1.3377926630d59p-6,
     -0x1.d546a338868fap-7, -0x1.ec32c93cb4b57p-16, 0x1.2a3a669dbf046p-10, -0x1.1e550f0bec7f2p-9,
     -0x1.c5c3812bfb373p-9, -0x1.4c770ce6c252fp-8, -0x1.d9151bcebb14fp-8, -0x1.4d72c2686e017p-7,
     0x1.04f2d5205c011p-7, 0x1.8d6e430bba318p-13, -0x1.3885c875ab652p-10, 0x1.31302275b3263p-10,
     0x1.f2256b45a2e33p-10, 0x1.7047cfa37ff9bp-9, 0x1.06db0c9d96734p-8, 0x1.72d8122470b9ap-8,
     -0x1.27fdabd96e97cp-8, -0x1.e39d1c85bd61bp-14, 0x1.d55f56a0e784ep-11, -0x1.46f03b93bcd2p-11,
     -0x1.16a5ae230cfc8p-10, -0x1.9fe64096977efp-10, -0x1.29da495bccc31p-9, -0x1.a49f2ebc17bf1p-9,
     0x1.54d772d2e5ae1p-9, 0x1.430d37800b8dep-15, -0x1.187867368f6ddp-11, 0x1.58f3d5ffda5a1p-12,
     0x1.3c3e5f0465748p-11, 0x1.dc9db7197563cp-11, 0x1.5694a4b0dcaa7p-10, 0x1.e44b4ffd5cfc8p-10,
     -0x1.8dbd4f3da8306p-10, -0x1.a212573be270dp-18, 0x1.052b1d49c5395p-12, -0x1.5b14819879d0fp-13,
     -0x1.6b3f4fdad4223p-12, -0x1.1488631195cbep-11, -0x1.8f40e823d0adbp-11, -0x1.1a7cd6f78c4fbp-10,
     0x1.dbac908c34169p-11, 0x0p0, -0x1.33a737b6726e6p-14, 0x1.2e97f612fcd3bp-14, 0x1.ab32fb81941e4p-13,
     0x1.48dc71525ce1ap-12, 0x1.dca8baef161a7p-12, 0x1.51cc760075e45p-11, -0x1.1ccb404bb4435p-11, 0x0p0,
     -0x1.2c13406c790e7p-17, -0x1.cfd08eb7e6415p-17, -0x1.fa2663f9db169p-14, -0x1.8934c5756ac97p-13,
     -0x1.1cb41b90b61eep-12, -0x1.94d1ff649ac22p-12, 0x1.2822ebc35bc8dp-12, 0x0p0, 0x1.1288ed1be1c45p-15,
     -0x1.bc14bac208c72p-17, 0x1.0472e0ccbf25fp-14, 0x1.96784c70ee90dp-14, 0x1.281e10b347119p-13,
     0x1.a459efe81fcp-13, -0x1.591b2aa6759b5p-13, 0x0p0, -0x1.12f02f25f3d85p-15, 0x1.a9ca4f0f76e95p-18,
     -0x1.1e7dcafadb916p-15, -0x1.c90efb9c7b12cp-15, -0x1.5a184d7d0e1e1p-14, -0x1.e62753c4c1e2fp-14,
     0x1.897487829a97ep-13, 0x0p0, 0x1.a4c74d4060ac6p-16, -0x1.de12fe051affcp-17, 0x1.44b991ec63c35p-15,
     0x1.07ccb087d141bp-14, 0x1.86b5aac70e7c1p-14, 0x1.16fe2020b68fbp-13, -0x1.f84ea16a7324ap-14, 0x0p0,
     -0x1.5a42d8e378859p-17, 0x1.ada360e65d62ap-15, -0x1.adad88508a2e9p-16, -0x1.5ba1dd2d03785p-15,
     -0x1.f111ca060b314p-15, -0x1.68669550c2bc9p-14, 0x0p0, 0x0p0, 0x0p0, -0x1.478ef51454535p-15, 0x0p0,
     0x0p0, 0x0p0, 0x0p0}};

inline constexpr Table i0_small{
    {0x1.000002p-2, 0x1.ffffb2p-7, 0x1.c71ffp-12, 0x1.c6f90ep-18, 0x1.240138p-24, 0x1.fcf7eap-32,
     0x1.7151ap-39, 0x1.a9fc86p-48, 0x1.05dd98p-54},
    {0x1p-2, 0x1.ffffffffffffcp-7, 0x1.c71c71c71c7b9p-12, 0x1.c71c71c71b4bp-18, 0x1.23456789be2abp-24,
     0x1.02e85c07350b9p-31, 0x1.522a44199a6e5p-39, 0x1.522a418fc644fp-47, 0x1.0b31500bb73f3p-55,
     0x1.55ff8144842dfp-64, 0x1.69e43346474d8p-73, 0x1.40b27ed9dad32p-82, 0x1.f235d0700c068p-92,
     0x1.11a22f288a815p-101, 0x1.1b711aa128216p-110}};

inline constexpr Table i0_large{
    {0x1.9bd428p-2, 0x1.b87986p-5, 0x1.1da718p-5, 0x1.74eadcp-5, 0x1.ac7318p-4, 0x1.840124p-2},
    {0x1.9bd428ad249a5p-2, 0x1.b87969bb93a86p-5, 0x1.1daa72b5c2b45p-5, 0x1.75e5ee77154d2p-5,
     0x1.8e513cdba49ddp-4, 0x1.3f4995f1f7c02p-2, 0x1.7d0c8c2f2a1e9p0, 0x1.51d5271e543bcp3,
     0x1.728ebaa3d37c8p6, 0x1.02e0e17d220f3p9, -0x1.d787d483abb7ep12, -0x1.c9e1877fc6497p17,
     -0x1.5800f896838c4p20, 0x1.f81f9a83dd457p24, 0x1.bf0625aeebd5p28, -0x1.aed1a475ec6f6p31,
     -0x1.3634c6ac354b9p36, 0x1.2fc10bce585d4p38, 0x1.280516dffed87p43, -0x1.343bab283bc01p44,
     -0x1.633644c3f35ccp49, 0x1.3f3d25db073b5p49, 0x1.8ebd74a72c346p54}};

inline constexpr Table j0_small{
    {-0x1.3250fap-3, 0x1.42dc72p-7, -0x1.355eeap-12, 0x1.482366p-18, -0x1.b73bf6p-25, 0x1.947cbep-32,
     -0x1.017a46p-39},
    {-0x1.3250f9d9471adp-3, 0x1.42dc723e41fbep-7, -0x1.355ef74636a7bp-12, 0x1.48236b5086119p-18,
     -0x1.b729d160eec8ap-25, 0x1.93fffdce3d638p-32, -0x1.0f13a4a4b0d02p-39, 0x1.150f571267088p-47,
     -0x1.bdc1afb6ebdffp-56, 0x1.21b61ec78dab5p-64, -0x1.32a9b34baabdfp-73}};

inline constexpr Table j0_modulus{
    {0x1.40d932p1, -0x1.40d56ep-3, 0x1.07d36p-2, -0x1.3233e2p0, 0x1.bf23b4p2, -0x1.858d58p4},
    {0x1.40d931ff62705p1, -0x1.40d931ff52c98p-3, 0x1.09b3dd2a9211ep-2, -0x1.5c5797323333cp0,
     0x1.d51452a72eeffp3, -0x1.0b4bfd107ec79p8, 0x1.c72dbd958a5bp12, -0x1.002cdb16e89adp18,
     0x1.4b7ae7cb39c16p23, -0x1.b1c700bde0bb1p28, 0x1.063b6adaa779p34, -0x1.155c5fafda356p39,
     0x1.f1131c3630ce4p43, -0x1.71b32fd1e5d17p48, 0x1.c13fbbef45bdcp52, -0x1.b70e033576d41p56,
     0x1.52b5c92eec496p60, -0x1.922fadbef6f9p63, 0x1.61f159490db1dp66, -0x1.b246b142c0241p68,
     0x1.4b3d8f41afef4p70, -0x1.d8a5197ac56afp70}};

inline constexpr Table j0_phase{
    {-0x1.45f2cap-5, 0x1.52dfbep-6, -0x1.ffc44ep-5, 0x1.3e87b8p-2, -0x1.0d29f2p0},
    {-0x1.45f306dc9c7acp-5, 0x1.5387d1ce4baap-6, -0x1.113cb623589bfp-4, 0x1.0af54ce18d66cp-1,
     -0x1.ddf1fb7e2f639p2, 0x1.524bc8faad0d2p7, -0x1.506d6191bc91cp12, 0x1.9aa36c3b0ec57p17,
     -0x1.0b059b6257dp23, 0x1.4afdca28f1729p28, -0x1.6c54dafbd4f26p33, 0x1.55b166138c69p38,
     -0x1.0a3ffdb01c9d9p43, 0x1.528c7ca4cf12cp47, -0x1.5974ae3dcadccp51, 0x1.158b54a5444c7p55,
     -0x1.56510b359e9e7p58, 0x1.3821165c07b16p61, -0x1.8bdb34f802e02p63, 0x1.37687b685ca25p65,
     -0x1.c95c2164b8c0bp65}};

inline constexpr Table i1_small{
    {0x1p-4, 0x1.55554ap-9, 0x1.c71dbap-15, 0x1.6c0916p-21, 0x1.84ede8p-28, 0x1.2484d6p-35, 0x1.697ea6p-43,
     0x1.a12cb8p-52, 0x1.8f8ffcp-59},
    {0x1.ffffffffffffbp-5, 0x1.55555555555e8p-9, 0x1.c71c71c71b003p-15, 0x1.6c16c16c337d6p-21,
     0x1.845c8a0a4e161p-28, 0x1.27e4fb9d6ded8p-35, 0x1.522a410fbdbcep-43, 0x1.2c97803a2e3f4p-51,
     0x1.ab7ef898d374cp-60, 0x1.f19e92c8fe859p-69, 0x1.e0e5d39b4eab1p-78, 0x1.958ce9d12ccbp-87,
     0x1.da62c532fc7fap-97, 0x1.0ca76e7865258p-105}};

inline constexpr Table i1_large{
    {0x1.8ebe78p-2, -0x1.3f796cp-3, -0x1.cba1d2p-5, -0x1.f75d4ap-5, -0x1.0d9464p-3, -0x1.c636ccp-2},
    {0x1.8ebe783a8403p-2, -0x1.3f796198ee5f2p-3, -0x1.cbc54df1e027p-5, -0x1.f89c230b1cfdep-5,
     -0x1.ec8e11b846f66p-4, -0x1.76136f2211b83p-2, -0x1.ad8b994c68137p0, -0x1.728031ab88de7p3,
     -0x1.91d70bdae4fcfp6, -0x1.20eff17da3f93p9, 0x1.d5671e6d0334bp12, 0x1.df9cb2943eaa7p17,
     0x1.820e07279523ap20, -0x1.ff93ee1cca40cp24, -0x1.e2c9a9bbecf04p28, 0x1.a841fafe0036ap31,
     0x1.4dc291d861061p36, -0x1.233828a9799a5p38, -0x1.402207b300885p43, 0x1.219e17e3a84bbp44,
     0x1.83547727eff92p49, -0x1.2805de7cfbc58p49, -0x1.b6b065b40cc79p54}};

inline constexpr Table j1_small{
    {-0x1.6f1d4p-5, 0x1.e6623p-10, -0x1.4f6922p-15, 0x1.15c0bcp-21, -0x1.3150fep-28, 0x1.e886d4p-36,
     -0x1.5508ap-43},
    {-0x1.6f1d3f45d9e32p-5, 0x1.e6622b6496425p-10, -0x1.4f69726975abcp-15, 0x1.15c52177f597dp-21,
     -0x1.312fe856d9173p-28, 0x1.dc9ab688af9d2p-36, -0x1.15f2d33c00cefp-43, 0x1.f69f93f2262a1p-52,
     -0x1.6a9cf4c0c6cb9p-60, 0x1.ab7dc5e0b4ab6p-69, -0x1.a080d14cd425p-78}};

inline constexpr Table j1_modulus{
    {0x1.40d932p1, 0x1.e14352p-2, -0x1.ede3dp-2, 0x1.cef118p0, -0x1.378fd4p3, 0x1.07448ep5},
    {0x1.40d931ff62706p1, 0x1.e145caff0d43p-2, -0x1.f04ff9208277fp-2, 0x1.0260cdc1b5ce5p1,
     -0x1.36640033d39c4p4, 0x1.4c23c3a2f41c7p8, -0x1.1064c5d216941p13, 0x1.2c4d5bd210a81p18,
     -0x1.8147415f97a9p23, 0x1.f7cccf5fbcbcp28, -0x1.3192949e86b46p34, 0x1.44d96295fd09bp39,
     -0x1.24bf7db13802ap44, 0x1.b5f4e0443368p48, -0x1.0b8f8b8ddd2b5p53, 0x1.06d80586d458dp57,
     -0x1.978026789e14cp60, 0x1.e608c4ff07ac6p63, -0x1.ad8174eb1525bp66, 0x1.0881807b187ccp69,
     -0x1.94ef344eebefep70, 0x1.21da57825f967p71}};

inline constexpr Table j1_phase{
    {0x1.e8ec62p-4, -0x1.ab5f04p-5, 0x1.cc883p-4, -0x1.e997ecp-2, 0x1.872804p0},
    {0x1.e8ec8a4aeac4bp-4, -0x1.abcef90054378p-5, 0x1.e39389be09adfp-4, -0x1.82256b085cb2bp-1,
     0x1.37c5ea80edd05p3, -0x1.a09ef8ef0e908p7, 0x1.9044479915c2p12, -0x1.deaadc194d565p17,
     0x1.33a2479116b6p23, -0x1.7ac92b08e0ce8p28, 0x1.9f48a5c7f82f8p33, -0x1.8481d30e6f3adp38,
     0x1.2e39c59571711p43, -0x1.7fd8fc4ecee4fp47, 0x1.8758d0dc78deep51, -0x1.3a36567cfe82dp55,
     0x1.835924b8e5b3fp58, -0x1.610c6e0c5a5d6p61, 0x1.bf9b1a4e1fd4cp63, -0x1.6005c46fcc4ecp65,
     0x1.027219881ef45p66}};

}  // namespace fw::rewrites::math::tables
// NOLINTEND(modernize-use-std-numbers)
// clang-format on
