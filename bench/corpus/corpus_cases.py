"""Functions of published packages whose time goes into elementwise NumPy work, with realistic arguments.

A function is never removed for being slow or wrong under `jit`: the corpus estimates the speedup of code that
was not written for fusewise.
"""

import importlib
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from corpus_arguments import (
    Maker,
    convert_to_data_array,
    convert_to_series,
    draw_image,
    draw_integers,
    draw_normal,
    draw_rows,
    draw_uniform,
)

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


@dataclass(frozen=True)
class Case:
    """A call of `attribute` in `module`. `Class().method` is a method of a default instance."""

    module: str
    attribute: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def name(self) -> str:
        return f"{self.module.partition('.')[0]}.{self.attribute.replace('()', '')}"

    def import_function(self) -> Callable[..., Any]:
        value: Any = importlib.import_module(self.module)
        for part in self.attribute.split("."):
            value = getattr(value, part.removesuffix("()"))
            if part.endswith("()"):
                value = value()
        function: Callable[..., Any] = value
        return function

    def make_arguments(self, element_count: int) -> Arguments:
        generator = np.random.default_rng(zlib.crc32(self.name.encode()))

        def make_argument(value: Any) -> Any:
            return value.make(generator, element_count) if isinstance(value, Maker) else value

        args = tuple(make_argument(value) for value in self.args)
        return args, {name: make_argument(value) for name, value in self.kwargs.items()}


CASES: list[Case] = []


def open_module(module: str) -> Callable[..., None]:
    """A function that adds a case from `module`, given its attribute and its arguments."""

    def add_case(attribute: str, /, *args: Any, **kwargs: Any) -> None:
        CASES.append(Case(module, attribute, args, kwargs))

    return add_case


air_kelvin, dew_kelvin, radiant_kelvin = (
    draw_uniform(275, 315),
    draw_uniform(255, 275),
    draw_uniform(270, 340),
)
air_pascal, humidity_percent, wind_speed = (
    draw_uniform(7e4, 1.03e5),
    draw_uniform(10, 100),
    draw_uniform(0.5, 17),
)
latitude, longitude, height = draw_uniform(-80, 80), draw_uniform(-180, 180), draw_uniform(0, 4000)
normal, probability, positive = draw_normal(), draw_uniform(0.01, 0.99), draw_uniform(0.1, 10)

# Solar energy
add = open_module("solarenergy")
solar_altitude, solar_azimuth, air_mass = (
    draw_uniform(-0.2, 1.4),
    draw_uniform(-2.5, 2.5),
    draw_uniform(1, 30),
)
add("airmass", solar_altitude)
add("extinction_factor", air_mass)
add("cos_angle_sun_panels", 0.2, 0.6, solar_azimuth, solar_altitude)
add("pv_cell_temperature", draw_uniform(-5, 35), draw_uniform(0, 1000), wind_speed)
add("clearsky_bird", draw_uniform(0.1, 1.4))

# Wind energy
add = open_module("windpowerlib")
add("wind_speed.logarithmic_profile", wind_speed, 10, 100, draw_uniform(0.01, 0.5))
add("wind_speed.hellman", wind_speed.apply(convert_to_series), 10, 100, positive.apply(convert_to_series))
add("density.barometric", air_pascal, 2, 100, air_kelvin)
curve_speeds = np.arange(26.0)
curve_coefficients = 0.45 * np.exp(-(((curve_speeds - 9) / 6) ** 2))
add(
    "power_output.power_coefficient_curve",
    wind_speed,
    curve_speeds,
    curve_coefficients,
    80,
    draw_uniform(1, 1.3),
)

# Thermal comfort
add = open_module("thermofeel")
add("calculate_relative_humidity_percent", air_kelvin, dew_kelvin)
add("calculate_saturation_vapour_pressure", air_kelvin)
add("calculate_saturation_vapour_pressure_multiphase", air_kelvin, draw_integers(0, 1))
add("calculate_utci", air_kelvin, wind_speed, radiant_kelvin, td_k=dew_kelvin)
add("calculate_wbt", air_kelvin, humidity_percent)
add("calculate_bgt", air_kelvin, radiant_kelvin, wind_speed)
add("calculate_normal_effective_temperature", air_kelvin, wind_speed, humidity_percent)
add("calculate_wind_chill", dew_kelvin, wind_speed)
add("calculate_heat_index_adjusted", air_kelvin, dew_kelvin)

# Meteorology and psychrometrics, through the array API
add = open_module("earthkit.meteo.thermo.array")
specific_humidity = draw_uniform(0.001, 0.004)
add("saturation_vapour_pressure", draw_uniform(230, 310))
add("relative_humidity_from_specific_humidity", air_kelvin, specific_humidity, air_pascal)
add("dewpoint_from_specific_humidity", specific_humidity, air_pascal)
add("virtual_potential_temperature", air_kelvin, specific_humidity, air_pascal)
add("lcl", air_kelvin, dew_kelvin, air_pascal)
add("ept_from_dewpoint", air_kelvin, dew_kelvin, air_pascal)
add("wet_bulb_temperature_from_dewpoint", air_kelvin, dew_kelvin, air_pascal)
add = open_module("earthkit.meteo.wind.array")
add("xy_to_polar", draw_normal(0, 8), draw_normal(0, 8))
add("polar_to_xy", wind_speed, draw_uniform(0, 360))

# Colour science
add = open_module("colorspacious")
colours = draw_rows(3, 0.05, 0.95)
add("basics.sRGB1_to_sRGB1_linear", colours)
add("basics.XYZ100_to_CIELab", draw_rows(3, 0, 100), "D65")
add("basics.CIELab_to_CIELCh", draw_rows(3, -60, 60))
add("cspace_convert", colours, "sRGB1", "CAM02-UCS")
add("deltaE", colours, colours, uniform_space="CIELab")

# Image processing
add = open_module("skimage")
rgb, gray = draw_image((0, 1), (0, 1), (0, 1)), draw_image((0, 1))
lab = draw_image((30, 80), (-20, 20), (-20, 20))
add("color.rgb2hsv", rgb)
add("color.hsv2rgb", rgb)
add("color.rgb2lab", draw_image((0, 256), (0, 256), (0, 256), dtype=np.uint8))
add("color.lab2rgb", lab)
add("color.xyz2luv", rgb)
add("color.deltaE_ciede2000", lab, lab)
add("color.deltaE_cmc", lab, lab)
add("exposure.adjust_sigmoid", draw_image((0, 1), dtype=np.float32))
add("exposure.rescale_intensity", draw_image((100, 4000), dtype=np.uint16))
add("metrics.peak_signal_noise_ratio", gray, gray)

# Geodesy
add = open_module("pymap3d")
ecef_coordinate, offset = draw_uniform(3.6e6, 3.8e6), draw_uniform(-2e4, 2e4)
add("geodetic2ecef", latitude, longitude, height)
add("ecef2geodetic", ecef_coordinate, ecef_coordinate, ecef_coordinate)
add("geodetic2aer", draw_uniform(40, 44), draw_uniform(-84, -80), height, 42.0, -82.0, 200.0)
add("enu2aer", offset, offset, height)
add("aer2ecef", draw_uniform(0, 360), draw_uniform(0, 90), draw_uniform(1e3, 1e5), 42.0, -82.0, 200.0)
add("geodetic2conformal", latitude)
add("geodetic2authalic", latitude)
add("geocentric_radius", latitude)
add = open_module("utm")
add("from_latlon", draw_uniform(48, 55), draw_uniform(6, 11.9))
add("to_latlon", draw_uniform(3e5, 7e5), draw_uniform(5.3e6, 6e6), 32, "U")

# Oceanography
add = open_module("seawater")
salinity, water_celsius, decibar = draw_uniform(30, 38), draw_uniform(0, 28), draw_uniform(0, 5000)
for attribute in ("dens", "svel", "cp", "ptmp", "alpha"):
    add(attribute, salinity, water_celsius, decibar)
add("salt", draw_uniform(0.7, 1.3), water_celsius, decibar)
add("dpth", decibar, latitude)
add("satO2", salinity, water_celsius)

# Hydrology
add = open_module("refet.calcs")
latitude_radians, day = draw_uniform(0.4, 0.9), draw_integers(1, 365)
vapour_kilopascal, air_kilopascal = draw_uniform(0.5, 2), draw_uniform(80, 102)
add("es_slope", draw_uniform(0, 35))
add("ra_daily", latitude_radians, day)
add("ra_hourly", latitude_radians, draw_uniform(-2.1, -1.3), day, draw_uniform(0, 24))
add("rso_daily", draw_uniform(10, 42), vapour_kilopascal, air_kilopascal, day, latitude_radians)
add("rnl_daily", draw_uniform(20, 35), draw_uniform(0, 20), vapour_kilopascal, probability)
add = open_module("pyet")
mean_celsius, radiation = draw_uniform(10, 20), draw_uniform(5, 28)
add(
    "pm_fao56",
    mean_celsius.apply(convert_to_series),
    wind_speed.apply(convert_to_series),
    rn=radiation.apply(convert_to_series),
    rh=humidity_percent.apply(convert_to_series),
    elevation=20,
)
add(
    "makkink", mean_celsius.apply(convert_to_data_array), radiation.apply(convert_to_data_array), elevation=20
)
add("makkink_knmi", mean_celsius.apply(convert_to_series), radiation.apply(convert_to_series))
add("calc_vpc", mean_celsius.apply(convert_to_data_array))
add = open_module("HydroErr")
for attribute in ("nse", "kge_2012", "rmsle", "d", "smape1", "watt_m"):
    add(attribute, positive, positive)

# Finance
add = open_module("numpy_financial")
interest_rate, period_count, principal = (
    draw_uniform(0.001, 0.01),
    draw_integers(120, 360),
    draw_uniform(5e4, 1e5),
)
add("fv", interest_rate, period_count, -100, principal)
add("pmt", interest_rate, period_count, principal)
add("pv", interest_rate, period_count, draw_uniform(-900, -100), when="begin")
add("nper", interest_rate, draw_uniform(-3000, -1500), principal)
add("ipmt", interest_rate, draw_integers(1, 120), period_count, principal)
add("rate", draw_integers(8, 12), 0, draw_uniform(-4000, -3000), draw_uniform(8000, 12000))
add = open_module("empyrical")
returns = draw_normal(0, 0.001)
add("sharpe_ratio", returns)
add("sortino_ratio", draw_rows(10, -0.01, 0.01))
add("max_drawdown", returns)
add("excess_sharpe", returns, returns)
add("beta_aligned", returns, returns)

# Statistics
add = open_module("statsmodels.robust.norms")
residual = draw_normal(0, 3)
add("HuberT().rho", residual)
add("TukeyBiweight().weights", residual)
add("Hampel().psi", residual)
add = open_module("statsmodels.genmod.families")
add("Poisson().deviance", draw_integers(0, 20), positive)
add("Gamma().loglike_obs", positive, positive)
add("Binomial().resid_dev", draw_integers(0, 1), probability)
add("links.Logit().inverse_deriv", normal)
add = open_module("scipy.stats")
add("norm.pdf", normal, 0.5, 2.0)
add("lognorm.logpdf", positive, 0.9)
add("weibull_min.cdf", positive, 1.8)
add("skew", normal)
add("zscore", draw_rows(10, 0, 5))
add("circmean", draw_uniform(0, 3))

# Machine-learning metrics
add = open_module("sklearn.metrics")
add("r2_score", normal, normal)
add("mean_absolute_percentage_error", positive, positive)
add("mean_squared_log_error", positive, positive)
add("mean_pinball_loss", normal, normal, alpha=0.9)
add("mean_tweedie_deviance", positive, positive, power=1.5)
add = open_module("sklearn.utils.extmath")
add("softmax", draw_rows(10, -5, 5))

# Astronomy
add = open_module("astropy.coordinates")
azimuthal_radians, polar_radians = draw_uniform(0, 6.28), draw_uniform(-1.5, 1.5)
add("angular_separation", azimuthal_radians, polar_radians, azimuthal_radians, polar_radians)
add = open_module("astropy.modeling.models")
add("Gaussian2D.evaluate", normal, normal, 2.0, 0.1, -0.1, 0.8, 1.3, 0.4)
add("Moffat2D.fit_deriv", normal, normal, 2.0, 0.1, -0.1, 1.5, 2.5)
add("Sersic2D.evaluate", normal, normal, 1.0, 1.5, 3.0, 0.1, -0.1, 0.4, 0.7)
add = open_module("astropy.stats")
add("binom_conf_interval", draw_integers(0, 50), draw_integers(50, 100))
add("signal_to_noise_oir_ccd", 60.0, draw_uniform(10, 1e4), positive, 0.1, 5.0, 25)
add = open_module("PyAstronomy.pyasl")
add("getAngDist", draw_uniform(0, 360), latitude, draw_uniform(0, 360), latitude)
add("positionAngle", draw_uniform(0, 360), latitude, draw_uniform(0, 360), latitude, positive=False)
add("vactoair2", draw_uniform(3500, 9000))
add("foldAt", draw_uniform(0, 1000), 3.52, 0.4)
