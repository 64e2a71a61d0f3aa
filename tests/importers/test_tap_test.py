"""Modes from tap tests. The responses are simulated, from modes that the fit must find again."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeopt.errors import InputError
from edgeopt.importers.tap_test import MAX_TAP_TEST_BYTES, read_modes

HZ = np.arange(0, 4000, 4.0)
S = 2j * np.pi * HZ
MODES = [(620, 0.045, 2.1e7), (1850, 0.02, 6e6)]


def response(modes=MODES):
    return sum(1 / (k * (1 - (HZ / f) ** 2 + 2j * zeta * HZ / f)) for f, zeta, k in modes)


def table(header, *columns, separator=","):
    rows = (separator.join(f"{value:.6e}" for value in row) for row in zip(*columns, strict=True))
    return "\n".join([header, *rows, ""])


def parts(header, values, **how):
    return table(header, HZ, values.real, values.imag, **how)


def uff(values, quantity=8, unit="m", direction=1, function=4, binary=False):
    numbers = np.column_stack([values.real, values.imag]).ravel()
    node = f" {'NONE':10}{1:10}{direction:4}"
    lines = [
        "    -1",
        "    58" + binary * f"b{1:6}{2:6}{11:12}{4 * numbers.size:12}",
        *["NONE"] * 5,
    ]
    lines += [f"{function:5}{0:10}{0:5}{0:10}{node}{node}"]
    lines += [f"{5:10}{len(values):10}{1:10}{0:13.5e}{4:13.5e}{0:13.5e}"]
    for kind, label in ((18, "Hz"), (quantity, unit), (13, "N"), (0, "NONE")):
        lines.append(f"{kind:10}{0:5}{0:5}{0:5} {'NONE':20} {label:20}")
    rows = ("".join(f"{v:13.5e}" for v in numbers[i : i + 6]) for i in range(0, numbers.size, 6))
    data = numbers.astype("<f4").tobytes() if binary else "\n".join([*rows, ""]).encode()
    return "\n".join([*lines, ""]).encode("latin-1") + data + b"    -1\n"


@pytest.fixture
def read(tmp_path):
    def read(content, axis="x"):
        (path := tmp_path / "tap").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        modes = read_modes(path, axis)
        assert {mode.axis for mode in modes} == {axis}
        return np.array([mode[1:] for mode in modes])

    return read


H = response()
FORMS = {
    "no unit": parts("frequency_hz,real,imag", H),
    "keys": parts("frequency_hz,real_um_n,imag_um_n", H * 1e6),
    "micro sign": parts("Freq [Hz],Re [µm/N],Im [µm/N]", H * 1e6),
    "in mm": parts("FREQUENCY,REAL PART IN MM/N,IMAGINARY PART IN MM/N", H * 1e3),
    "inch": parts("f (Hz),Real (in/lbf),Imag (in/lbf)", H * 4.448222 / 0.0254),
    "row of units": parts("12 mm end mill\n\nFrequency,Real,Imag\nHz,mm/N,mm/N", H * 1e3),
    "caption": parts("Tool 3 of 12 mm,Unit: um/N\nFrequency,Real,Imag", H * 1e6),
    "decimal comma": parts("Frequenz;Realteil;Imaginärteil", H, separator=";").replace(".", ","),
    "degrees": table("Hz,Magnitude (m/N),Phase (deg)", HZ, abs(H), np.degrees(np.angle(H))),
    "radians": table("f (kHz),Amplitude,Phase", HZ / 1000, abs(H), np.angle(H)),
    "lag": table("Hz,Magnitude,Phase", HZ, abs(H), -np.degrees(np.angle(H))),
    "sensor turned": parts("Hz,Real,Imag", -H),
    "mobility": parts("Hz,Real (m/s/N),Imag (m/s/N)", H * S),
    "mobility, Ns": parts("Hz,Real (mm/Ns),Imag (mm/Ns)", H * S * 1e3),
    "accelerance": parts("Hz,Real ((m/s²)/N),Imag ((m/s²)/N)", H * S**2),
    "accelerance, ms-2": parts("Hz,Real (ms^-2/N),Imag (ms^-2/N)", H * S**2),
    "g": parts("Hz,Real (g/N),Imag (g/N)", H * S**2 / 9.80665),
    "UFF": uff(H),
    "UFF accelerance": uff(H * S**2, 1, "(1/N)*(m/s²)"),
    "UFF by type": uff(H * S**2, 12, "NONE").replace(b"\n", b"\r\n"),
    "UFF binary": uff(H * 1e6, unit="µm", binary=True),
    "UFF of several": uff(3 * H, function=6) + uff(2 * H, direction=2) + uff(H, direction=-1),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_modes(read, form):
    assert read(FORMS[form]) == pytest.approx(np.array(MODES), rel=0.005)


@pytest.mark.parametrize("seed", range(3))
def test_close_modes_under_an_accelerometers_noise(read, seed):
    modes = [(1200, 0.02, 1.2e7), (1260, 0.025, 1.5e7), (2900, 0.015, 3e7)]
    accelerance = response(modes) * S**2
    noise = np.random.default_rng(seed).normal(size=2 * len(HZ)).view(complex)
    measured = accelerance + 0.02 * abs(accelerance[300]) * noise
    found = read(parts("Hz,Real (m/s2/N),Imag (m/s2/N)", measured), "y")
    assert found[:, 0] == pytest.approx([1200, 1260, 2900], rel=0.003)
    assert found == pytest.approx(np.array(modes), rel=0.1)


NOISE = 1e-7 * np.random.default_rng(0).normal(size=2 * len(HZ)).view(complex)
REFUSALS = {
    "noise": (parts("Hz,Re,Im", NOISE), "tool's tip"),
    "between two points": (
        parts("Hz,Re,Im", response([(600, 0.03, 1e7), (900, 0.03, -1e7)])),
        "tip",
    ),
    "unit left out": (parts("Hz,Re,Im", H * 1e6), "Name the unit"),
    "accelerance not named": (parts("Hz,Re,Im", H * S**2), "ame the unit"),
    "no force": (parts("Hz,Re (mm),Im (mm)", H), "not a motion per force"),
    "decibels": (table("Hz,Magnitude (dB),Phase", HZ, HZ, HZ), "in dB"),
    "no phase": (table("Hz,Magnitude", HZ, abs(H)), "no header that names"),
    "both axes": (table("Hz,Re x,Im x,Re y,Im y", *[HZ] * 5), "several responses"),
    "cut off": (table("Hz,Re,Im", HZ[:462], H.real[:462], H.imag[:462]), "cut off"),
    "coarse": (table("Hz,Re,Im", HZ[::40], H.real[::40], H.imag[::40]), "too far apart"),
    "a word": (FORMS["no unit"] + "4000,oops,0", 'row 1002 has "oops"'),
    "empty": ("", "no header"),
    "UFF cut short": (uff(H)[:3000], "cut short"),
    "UFF of a time signal": (uff(H, function=1), "holds 0"),
    "huge": (b" " * (MAX_TAP_TEST_BYTES + 1), "larger than"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_what_is_no_tool_tip_response_is_refused_by_name(read, case):
    content, cause = REFUSALS[case]
    with pytest.raises(InputError, match=f"tap: .*{cause}"):
        read(content)


def test_a_public_sample_of_the_format_is_read_and_found_too_short(data):
    with pytest.raises(InputError, match=r"frf_h1_latin1.uff: .* under 20 readings"):
        read_modes(data / "tool_libraries" / "frf_h1_latin1.uff", "x")


@settings(max_examples=60)
@given(
    st.sampled_from(["UFF binary", "UFF", "row of units"]),
    st.integers(0, 600),
    st.binary(max_size=6),
)
def test_a_damaged_file_gives_modes_or_a_message(tmp_path_factory, form, place, damage):
    content = FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode()
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(content[:place] + damage + content[place + 4 :])
    try:
        modes = read_modes(path, "x")
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert modes and all(0 < value < np.inf for mode in modes for value in mode[1:])
