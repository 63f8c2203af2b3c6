import pytest
from lab.facts import gpu, gpus, judge, module, plan, stack, toolkit_files

from checks import test_gpu_code as checks
from modproof.observe.installs.install import Install
from modproof.results.gpu_code import Component, GpuCode
from modproof.survey.gpus.gpu_fits import survey_gpu_fits
from modproof.survey.modules.defaults import Default

WITH_VOLTAS = "nodes: {old1: {gpus: {V100: 2}}}"


def app(*cubins, name="App/1", hidden=False, not_judged="", **install):
    software = (Component("app", (GpuCode(cubins, not_judged=not_judged),)),)
    return module(name, hidden=hidden, install=Install(programs=1, gpu_code=software, **install))


def on_an_a100(subject, site="{}", default=None, cards=None):
    node, planned = gpus(*[gpu()] if cards is None else cards), plan(site)
    (fits,) = survey_gpu_fits(stack(subject), node, planned.site)
    defaults = [Default("App", default.load, default)] if default else []
    return judge(checks.test_gpu_code, gpu_code=fits, gpus=node, defaults=defaults, plan=planned)


def test_code_that_fits_passes_and_is_recorded_even_without_a_gpu():
    found = on_an_a100(app("sm_80"))
    assert (found.says, found.evidence["runs"]) == ("pass", {"A100": "native"})
    found = on_an_a100(app("sm_80"), cards=[])
    assert (found.says, found.evidence["components"][0]["variants"][0]["cubins"]) == ("n/a no-gpu", ["sm_80"])


def test_code_that_does_not_fit_names_the_option_that_rebuilds_it():
    (problem,) = on_an_a100(app("sm_60"), WITH_VOLTAS).problems
    assert problem.message == "it does not run on the A100 (sm_80): app holds code only for sm_60"
    assert problem.remedy.endswith("--cuda-compute-capabilities=7.0,8.0")


def test_an_old_build_for_the_sites_old_gpus_is_no_fault_unless_it_is_the_default():
    old, new = app("sm_70"), app("sm_80", name="App/2")
    assert on_an_a100(old, WITH_VOLTAS, default=new).says == "n/a not-applicable"
    assert on_an_a100(app("sm_70", hidden=True), WITH_VOLTAS).says == "n/a not-applicable"
    assert on_an_a100(old, WITH_VOLTAS, default=old).says == "warn no-gpu-code"
    assert on_an_a100(old, default=new).says == "warn no-gpu-code"


@pytest.mark.parametrize(
    ("subject", "says"),
    [
        (app("sm_80", compat_driver="550.54.15"), "warn no-gpu-code"),
        (app("sm_80", compat_driver="590.44.01"), "pass"),
        (app("sm_90", toolkit=toolkit_files()), "n/a architecture-unsupported"),
        (app(not_judged="is cut short"), "n/a not-applicable"),
    ],
)
def test_compat_drivers_toolkits_and_unread_files(subject, says):
    assert on_an_a100(subject).says == says
