"""The queries and policies of guard_accuracy.py, on Adult and on plm's Males, a panel of men."""

POLICIES = {
    "adult": """format = 1
unit = "row"
budget = 1e7
lookups.levels = "levels.csv"
[columns]
age.range = [17, 90]
education_num.range = [1, 16]
hours_per_week.range = [0, 100]
capital_gain.range = [0, 100000]
fnlwgt.range = [0, 1500000]
sex.values = ["Female", "Male"]
income.values = ["<=50K", ">50K"]
race.values = ["White", "Black", "Asian-Pac-Islander", "Amer-Indian-Eskimo", "Other"]
education = {}
occupation = {}
marital_status = {}
native_country = {}
""",
    "males": """format = 1
unit = "person"
person = "nr"
rows_per_person = 8
one_row_per = ["year"]
budget = 1e7
lookups.prices = "prices.csv"
[columns]
year = { range = [1980, 1987], values = [1980, 1981, 1982, 1983, 1984, 1985, 1986, 1987] }
wage.range = [-4, 5]
school.range = [0, 20]
exper.range = [0, 20]
married.values = ["no", "yes"]
union.values = ["no", "yes"]
ethn.values = ["black", "hisp", "other"]
industry = {}
""",
}

LOOKUPS = {
    "levels": "education,level\nBachelors,degree\nMasters,degree\nDoctorate,degree\n"
    "Prof-school,degree\nHS-grad,school\nSome-college,college\n",
    "prices": "year,deflator\n" + "".join(f"{1980 + n},{1 + n / 20}\n" for n in range(8)),
}

# SmartNoise SQL takes year for a keyword, unless it is quoted.
QUERIES = {
    "adult": [
        "SELECT count(*) FROM adult WHERE age >= 65",
        "SELECT race, sex, count(*) FROM adult GROUP BY race, sex",
        "SELECT sex, avg(hours_per_week) FROM adult GROUP BY sex",
        "SELECT income, sum(capital_gain) FROM adult GROUP BY income",
        "SELECT occupation, count(*) AS n FROM adult GROUP BY occupation ORDER BY n DESC LIMIT 5",
        "SELECT sex, stddev(hours_per_week) FROM adult GROUP BY sex",
        "SELECT variance(age) FROM adult WHERE income = '>50K'",
        "SELECT income, median(age) FROM adult GROUP BY income",
        "SELECT quantile_cont(hours_per_week, 0.9) FROM adult",
        "SELECT floor(age / 10), count(*) FROM adult GROUP BY floor(age / 10)",
        "SELECT race, avg(CASE WHEN income = '>50K' THEN 1.0 ELSE 0 END) FROM adult GROUP BY race",
        "SELECT sum(fnlwgt * hours_per_week) / sum(fnlwgt) FROM adult",
        "SELECT regr_slope(hours_per_week, education_num) FROM adult",
        "SELECT avg(age) FROM adult WHERE marital_status LIKE 'Married%'",
        "SELECT level, avg(age) FROM adult JOIN levels USING (education) GROUP BY level",
    ],
    "males": [
        'SELECT "year", count(*) FROM males GROUP BY "year"',
        "SELECT count(DISTINCT nr) FROM males WHERE married = 'yes'",
        'SELECT avg(wage) FROM males WHERE "year" = 1987',
        'SELECT "year", avg(wage) FROM males GROUP BY "year"',
        "SELECT married, avg(wage) FROM males GROUP BY married",
        "SELECT ethn, sum(exper) FROM males GROUP BY ethn",
        "SELECT industry, count(*) FROM males GROUP BY industry HAVING count(*) > 500",
        "SELECT stddev(wage) FROM males",
        "SELECT median(wage) FROM males WHERE year = 1987",
        "SELECT quantile_cont(school, 0.25) FROM males WHERE year = 1980",
        "SELECT regr_slope(wage, exper) FROM males",
        "SELECT weighted_avg(wage, school) FROM males",
        "SELECT round(100.0 * count(*) FILTER (\"union\" = 'yes') / count(*), 1) FROM males",
        "SELECT CASE WHEN school > 12 THEN 'college' ELSE 'school' END AS k, avg(wage) FROM males "
        "GROUP BY k",
        "SELECT avg(wage - ln(deflator)) FROM males JOIN prices USING (year)",
    ],
}
