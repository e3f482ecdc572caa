import sys

def is_valid_year(year):
    try:
        year = float(year)
        if year <= 0:
            return False
        if not year.is_integer():
            return False
        return True
    except ValueError:
        return False

def main():
    if len(sys.argv) != 2:
        print("error: bad year")
        sys.exit(1)

    year_str = sys.argv[1]
    if not is_valid_year(year_str):
        print("error: bad year")
        sys.exit(1)

    year = int(year_str)
    if year % 4 != 0:
        print("common")
    elif year % 100 != 0:
        print("leap")
    elif year % 400 != 0:
        print("common")
    else:
        print("leap")

if __name__ == "__main__":
    main()
