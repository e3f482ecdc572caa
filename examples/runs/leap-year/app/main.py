import sys

def is_valid_year(year):
    try:
        year = float(year)
        if year <= 0:
            return False
        return year.is_integer()
    except ValueError:
        return False

def is_leap_year(year):
    year = int(year)
    if year % 4 != 0:
        return False
    if year % 100 == 0:
        if year % 400 == 0:
            return True
        else:
            return False
    else:
        return True

def main():
    if len(sys.argv) != 2:
        print("error: bad year")
        sys.exit(1)
    
    year_str = sys.argv[1]
    if not is_valid_year(year_str):
        print("error: bad year")
        sys.exit(1)
    
    if is_leap_year(year_str):
        print("leap")
    else:
        print("common")

if __name__ == "__main__":
    main()
