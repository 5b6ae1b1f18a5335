"""Clicks on the page of `stepwell-llc --explain` in headless Chromium. Needs pytest, playwright and chromium."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[3]
LLC = os.environ.get("STEPWELL_LLC", ROOT / "target/debug/stepwell-llc")


@pytest.fixture(scope="module")
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": 1800, "height": 1000})


def explain(page, source, cpu, folder):
    subprocess.run([LLC, source, f"-mcpu={cpu}", "-o", folder / "out", f"--explain={folder}/page.html"], check=True)
    page.goto((folder / "page.html").as_uri())
    return page.locator("main details")


def lit(column):
    return "\n".join(column.locator(".lit").all_text_contents())


@pytest.mark.parametrize(
    ("cpu", "store", "fma"), [("sm_90", "st.global", "fma.rn"), ("gfx942", "global_store", "v_fma")]
)
def test_a_click_lights_up_what_a_line_became(page, tmp_path, cpu, store, fma):
    columns = explain(page, ROOT / f"bench/kernels/saxpy/{cpu}.ll", cpu, tmp_path)
    source, output = columns.first, columns.last
    assert page.locator(".lit").count() == 0

    source.get_by_text("store float").first.click()
    assert all(lit(column) for column in columns.all())
    assert store in lit(output) and fma not in lit(output)
    expect(output.locator(".lit").first).to_be_in_viewport()
    assert "ptr.store of 4 bytes" in lit(page.locator("header"))
    assert (
        output.locator(".lit").first.evaluate("line => getComputedStyle(line).backgroundColor") == "rgb(255, 224, 102)"
    )

    output.get_by_text(fma).first.click()
    assert "float" in lit(source) and "store" not in lit(source)
    assert fma in lit(output) and store not in lit(output)


@pytest.mark.parametrize("cpu", ["sm_90", "gfx942"])
def test_names_stay_text_and_nothing_is_fetched(page, tmp_path, cpu):
    name, requests = "</title></pre><img src=x><script>window.ran = 1</script>&amp;", []
    source = tmp_path / "<img src=y>&lt;größe.ll"
    convention = "ptx_kernel" if cpu == "sm_90" else "amdgpu_kernel"
    source.write_text(f'define {convention} void @"{name}"() {{\n  ret void\n}}\n', encoding="utf-8")
    page.on("request", lambda request: requests.append(request.url))
    columns = explain(page, source, cpu, tmp_path)
    assert page.title() == str(source)
    assert name in columns.first.text_content()
    assert page.locator("img").count() == 0 and page.evaluate("window.ran") is None
    assert requests == [page.url]
