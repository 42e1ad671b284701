import pytest

from archscout.data.text.language import is_english

ENGLISH = "The room was clean, and the staff did what they could for us."


@pytest.mark.parametrize(
    "texts",
    [
        [ENGLISH],
        ["omg sooo gud lol 😂😂 #blessed @sam_99", "idk tbh ¯\\_(ツ)_/¯ u up? brb gtg rn fr fr"],
        ["NullPointerException kubelet OOMKilled", "TNF-\u03b1 upregulates cytokine mRNA expression"],
        ["José de la Peña", "Jürgen van der Müller", "Zoë di Lorenzo"],
        ["WIN A FREE PRIZE NOW"],
        ["12345", ""],
        [ENGLISH] * 30 + ["Das Zimmer ist nicht sehr sauber."],
    ],
)
def test_slang_jargon_and_names_are_english(texts):
    assert is_english(texts)


@pytest.mark.parametrize(
    "texts",
    [
        ["La chambre est propre et le personnel sympa."],
        ["Das Zimmer ist klein und laut."],
        ["El hotel es muy bonito pero caro."],
        ["IL FILM MI PIACE MOLTO"],
        ["De kamer is klein maar het ontbijt was goed."],
        ["Huone oli pieni ja meluisa."],
        ["Phòng rất sạch sẽ."],
        ["Kamar ini tidak bersih."],
        ["房间很干净"],
        ["Номер чистый"],
        [ENGLISH] * 4 + ["这个房间很干净也很安静服务非常好"],
        [ENGLISH, "La chambre est propre et il y a une vue sur la mer."],
    ],
)
def test_other_languages_and_mixtures_are_not(texts):
    assert not is_english(texts)
