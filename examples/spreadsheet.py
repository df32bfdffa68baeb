"""From a messy spreadsheet to predictions, by the command line alone.

Run ``python examples/spreadsheet.py [FILE LABEL]``. Without a file, one is made up, with a title,
semicolons, decimal commas, Windows' encoding, gaps, an id and some rows still to be labelled.
The results go to the current folder.
"""

import random
import subprocess
import sys
from pathlib import Path


def made_up() -> tuple[str, str]:
    random.seed(0)
    lines = ["Customers, third quarter", "", "Customer ID;City;Since;Spend;Renewed"]
    for number in range(200):
        city, spend = random.choice(["Forlì", "Cantù", "Cefalù"]), random.uniform(10, 90)
        since = f"{random.randint(1, 28)}/{random.randint(1, 12)}/2024" if number % 9 else ""
        renewed = "" if number < 3 else "yes" if spend > (30 if city == "Forlì" else 60) else "no"
        lines.append(f"C-{number:03};{city} ;{since};{spend:.2f};{renewed}".replace(".", ","))
    Path("customers.csv").write_text("\r\n".join(lines), encoding="cp1252", newline="")
    return "customers.csv", "Renewed"


def setaccio(*words: str) -> None:
    print("\n$ setaccio", *words, flush=True)
    subprocess.run([sys.executable, "-m", "setaccio", *words], check=True)


sheet, label = sys.argv[1:] or made_up()
setaccio("evaluate", sheet, "--label", label, "--report", "report.html")
setaccio("train", sheet, "--label", label, "-o", "sheet.model")
setaccio("predict", "sheet.model", sheet, "--keep-all", "--unsure-below", "0.7", "-o", "filled.csv")
setaccio("explain", "sheet.model", sheet, "--row", "1")
