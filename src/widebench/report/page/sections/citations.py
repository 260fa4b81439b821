"""The works that the methods text can cite, by the form that it cites them in."""

WORKS = {
    "Bradley and Terry 1952": (
        "Bradley RA, Terry ME (1952). Rank analysis of incomplete block designs: I. The method of paired comparisons. "
        "Biometrika 39, 324-345."
    ),
    "Collins et al. 2024": (
        "Collins GS, Moons KGM, Dhiman P, et al. (2024). TRIPOD+AI statement: updated guidance for reporting clinical "
        "prediction models that use regression or machine learning methods. BMJ 385, e078378."
    ),
    "Cox 1958": "Cox DR (1958). Two further applications of a model for binary regression. Biometrika 45, 562-565.",
    "Cox 1972": (
        "Cox DR (1972). Regression models and life-tables. Journal of the Royal Statistical Society B 34, 187-220."
    ),
    "Graf et al. 1999": (
        "Graf E, Schmoor C, Sauerbrei W, Schumacher M (1999). Assessment and comparison of prognostic classification "
        "schemes for survival data. Statistics in Medicine 18, 2529-2545."
    ),
    "Harrell et al. 1982": (
        "Harrell FE, Califf RM, Pryor DB, Lee KL, Rosati RA (1982). Evaluating the yield of medical tests. "
        "JAMA 247, 2543-2546."
    ),
    "Holm 1979": (
        "Holm S (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics "
        "6, 65-70."
    ),
    "Kaplan and Meier 1958": (
        "Kaplan EL, Meier P (1958). Nonparametric estimation from incomplete observations. Journal of the American "
        "Statistical Association 53, 457-481."
    ),
    "Kreuer et al.": (
        "Kreuer J, Ouaari S, Hellmig J, Braitinger J, Pfeifer N. TabBench-Bio: a living benchmark for machine learning "
        "on high-dimensional biomedical tables."
    ),
    "Meinshausen and Bühlmann 2010": (
        "Meinshausen N, Bühlmann P (2010). Stability selection. Journal of the Royal Statistical Society B 72, 417-473."
    ),
    "Nadeau and Bengio 2003": (
        "Nadeau C, Bengio Y (2003). Inference for the generalization error. Machine Learning 52, 239-281."
    ),
    "Nogueira et al. 2018": (
        "Nogueira S, Sechidis K, Brown G (2018). On the stability of feature selection algorithms. Journal of Machine "
        "Learning Research 18(174), 1-54."
    ),
    "Shah and Samworth 2013": (
        "Shah RD, Samworth RJ (2013). Variable selection with error control: another look at stability selection. "
        "Journal of the Royal Statistical Society B 75, 55-80."
    ),
    "Tsamardinos et al. 2018": (
        "Tsamardinos I, Greasidou E, Borboudakis G (2018). Bootstrapping the out-of-sample predictions for efficient "
        "and accurate cross-validation. Machine Learning 107, 1895-1922."
    ),
    "Tschalzev et al. 2026": (
        "Tschalzev A, Lüdtke S, Stuckenschmidt H, Bartelt C (2026). Lost in aggregation: how benchmarks overlook "
        "irreplaceable model strengths. arXiv:2608.18919."
    ),
    "Uno et al. 2011": (
        "Uno H, Cai T, Pencina MJ, D'Agostino RB, Wei LJ (2011). On the C-statistics for evaluating overall adequacy "
        "of risk prediction procedures with censored survival data. Statistics in Medicine 30, 1105-1117."
    ),
    "Vickers and Elkin 2006": (
        "Vickers AJ, Elkin EB (2006). Decision curve analysis: a novel method for evaluating prediction models. "
        "Medical Decision Making 26, 565-574."
    ),
}


def cited_in(text: str) -> list[str]:
    """Return the references of the works that a text cites."""
    return [reference for citation, reference in WORKS.items() if citation in text]
